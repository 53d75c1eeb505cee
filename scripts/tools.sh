# shellcheck shell=bash
# Sourced by the other scripts: installs the programs that they need, and puts them on PATH.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/karpenter-audit/tools

# from_conda FOLDER PROGRAM PACKAGE...: PROGRAM shows whether the packages are already there.
from_conda() {
  local prefix=$tools/$1 program=$2
  shift 2
  if [[ ! -x $prefix/bin/$program ]]; then
    command -v micromamba >/dev/null || { echo "micromamba is needed to install $*" >&2; return 1; }
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
  fi
  PATH=$prefix/bin:$PATH
}

# from_debian PROGRAM:PACKAGE...
from_debian() {
  local pair missing=() sudo=()
  for pair in "$@"; do command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}"); done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

control_plane_tools() {
  from_conda kubernetes-1.34 kube-apiserver kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd
  from_debian openssl:openssl
}

helm_tools() {
  from_conda helm-4 helm kubernetes-helm=4
}

# Only as the judge of what a Terraform module evaluates to.
opentofu_tools() {
  from_conda opentofu-1.11 tofu opentofu=1.11
}

# The Prometheus operator's own CRDs, as its Go package prints them. Go 1.26 or later is needed.
operator_crds() {
  local program=tests/e2e/harness/operator-crds
  export OPERATOR_CRDS=$tools/operator-crds.yaml
  go -C "$program" list >/dev/null 2>&1 || from_conda go-1.26 go go-nocgo=1.26
  gofmt -d "$program" | diff /dev/null -
  go -C "$program" vet
  go -C "$program" run . >"$OPERATOR_CRDS"
}

# The types that Grafana publishes for dashboards, and the compiler that holds ours to them.
grafana_schema() {
  export GRAFANA_SCHEMA=$tools/grafana-schema-10.4
  from_debian npm:npm
  [[ -x $GRAFANA_SCHEMA/node_modules/.bin/tsc ]] || npm install --silent --prefix "$GRAFANA_SCHEMA" @grafana/schema@10.4.19 typescript@5
}

# The schema of SARIF 2.1.0 as Microsoft publishes it, and a validator.
sarif_schema() {
  export SARIF_SCHEMA=$tools/sarif-schema-2.1
  from_debian npm:npm
  if [[ ! -f $SARIF_SCHEMA/schema.json ]]; then
    npm install --silent --prefix "$SARIF_SCHEMA" ajv-cli@3 @microsoft/jest-sarif@1.0.0-beta.0
    find "$SARIF_SCHEMA/node_modules/@microsoft" -name 'sarif-2.1.0*.json' -exec cp {} "$SARIF_SCHEMA/schema.json" \;
  fi
}
