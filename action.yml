name: karpenter-audit
description: Lint Karpenter's disruption budgets, and show what a pull request loosens.
inputs:
  path:
    description: The file or folder to check.
    default: .
  base:
    description: The commit to compare with. Without one, the budgets are only linted.
    default: ${{ github.event.pull_request.base.sha }}
  fail-on:
    description: The least severity of a finding that fails the job (note, warning, error or never).
    default: warning
  fail-on-diff:
    description: The kind of change that fails the job (loosened, changed or never).
    default: loosened
  karpenter-version:
    description: The release that the pools are for, such as 1.15.
    default: ""
  sarif-file:
    description: Where to write the findings as SARIF, for code scanning.
    default: ""
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find Cargo.toml Cargo.lock src -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin)
        echo "hash=$hash" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/karpenter-audit
        key: karpenter-audit-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --debug --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/karpenter-audit"
    # Saved here, since a job that fails over a finding would not save it at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/karpenter-audit
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_FAIL_ON_DIFF: ${{ inputs.fail-on-diff }}
        INPUT_KARPENTER_VERSION: ${{ inputs.karpenter-version }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: PATH="$RUNNER_TEMP/karpenter-audit/bin:$PATH" bash "$GITHUB_ACTION_PATH/scripts/action"
