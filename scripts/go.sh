# shellcheck shell=bash
# How the scripts run Go. Source it after common.sh.

# use_go: puts a Go that is new enough for the device plugin on the path. Debian 12's is not, so
# this installs conda-forge's in build/go if it has to.
use_go() {
  local folder=$PWD/build/go wanted
  wanted=$(sed -n 's/^go \([0-9]*\.[0-9]*\).*/\1/p' integrations/kubernetes/plugin/go.mod)
  # With the same settings, the build, the tests and the linters share what Go has compiled. The
  # tag leaves out gRPC's debugging pages.
  export CGO_ENABLED=0 GOFLAGS="-trimpath -buildvcs=false -tags=grpcnotrace" GOTOOLCHAIN=local
  has_go "$wanted" && return
  export PATH=$folder/bin:$PATH
  unset GOROOT
  mkdir -p build
  # The linter and a test may both come here at the same time.
  (
    flock 9
    has_go "$wanted" && exit
    command -v micromamba >/dev/null ||
      fail "Go $wanted or later is needed; install it, or micromamba so that this script can"
    echo "Installing Go $wanted in $folder"
    rm -rf "$folder"
    micromamba create --quiet --yes --root-prefix "$PWD/build/micromamba" --prefix "$folder" \
      --override-channels --channel conda-forge "go-nocgo=$wanted"
  ) 9>build/go.lock
  hash -r
  has_go "$wanted"
}

# has_go VERSION: whether the go on the path is at least of that version.
has_go() {
  local version
  version=$(go env GOVERSION 2>/dev/null) &&
    printf '%s\n' "go$1" "$version" | sort --check=quiet --version-sort
}
