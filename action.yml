name: karpenter-audit
description: Lint Karpenter's disruption budgets, and show what a pull request loosens.
inputs:
  path:
    description: The file or folder to check.
    default: .
  base:
    description: The commit to compare with. For a pull request, the default is the first parent of its merge commit.
    default: ${{ github.event.merge_group.base_sha }}
  fail-on:
    description: The least severity of a finding that fails the job (note, warning, error or never).
    default: warning
  fail-on-diff:
    description: The kind of change that fails the job (loosened, drifted, changed or never).
    default: loosened
  accept:
    description: The NodePools that may allow more disruption, one on each line, as NAME or TARGET:NAME.
    default: ""
  exclude:
    description: Patterns of files to leave out, one on each line.
    default: ""
  min-severity:
    description: The least severity of a finding that is shown (note, warning or error).
    default: note
  render:
    description: Your own command that prints the manifests to compare. It is run on each side.
    default: ""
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
      env:
        REPOSITORY: ${{ github.server_url }}/${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        if ! bash scripts/action-download "$REPOSITORY" "$REF" "$RUNNER_TEMP/karpenter-audit"; then
          hash=$(find Cargo.toml Cargo.lock src docs -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin)
          echo "unreleased=$hash" >>"$GITHUB_OUTPUT"
        fi
    - id: cache
      if: steps.source.outputs.unreleased
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/karpenter-audit
        key: karpenter-audit-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.unreleased }}
    - if: steps.source.outputs.unreleased && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --debug --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/karpenter-audit"
    # Saved here, since a job that fails over a finding would not save it at its end.
    - if: steps.source.outputs.unreleased && steps.cache.outputs.cache-hit != 'true'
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
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_MIN_SEVERITY: ${{ inputs.min-severity }}
        INPUT_RENDER: ${{ inputs.render }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        PULL_REQUEST_NUMBER: ${{ github.event.pull_request.number }}
        INPUT_KARPENTER_VERSION: ${{ inputs.karpenter-version }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: PATH="$RUNNER_TEMP/karpenter-audit/bin:$PATH" bash "$GITHUB_ACTION_PATH/scripts/action"
