# shellcheck shell=bash disable=SC2034 # The scripts that source this use the variables.
# What the scripts in this folder share. Each takes the build folder as $1, and keeps what it makes
# in $compat: a folder for each release, and one named "today".
set -euo pipefail

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../..")
build=$(realpath "$1")
compat=$build/compat

# abidiff needs full debug information. Without the last flag, GCC leaves out an interface such as
# CorePolicy in the files that only call it.
compiler=g++
debug_flags=(-g -femit-class-debug-always)

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# skip REASON: ends the test as skipped, or as failed in CI.
skip() {
  [[ -z ${CI:-} ]] || fail "CI may skip nothing: $*"
  echo "Skipped: $*"
  exit 77
}

# require_release VERSION: skips the test unless build-release has built that release.
require_release() {
  [[ -e $compat/$1/built ]] ||
    skip "release $1 is not built. That takes a git clone with its history; see the test Compat.$1.Build"
}

# build_for_comparison SOURCE FOLDER TARGETS CMAKE_ARGUMENT...: builds those targets as quickly as
# possible, which means without optimisation.
build_for_comparison() {
  local targets
  read -ra targets <<<"$3"
  cmake -S "$1" -B "$2" -G Ninja --log-level=WARNING "-DCMAKE_CXX_COMPILER=$compiler" \
    -DCMAKE_BUILD_TYPE=None -DWEFT_BUILD_TESTS=OFF -DWEFT_INSTALL=OFF "${@:4}"
  cmake --build "$2" --parallel "$(nproc)" --target "${targets[@]}"
}
