# shellcheck shell=bash
# Installs the build folder $1 and then moves the result to $prefix, in a temporary $folder. So all
# that uses it is also a test that an installation can be moved.
set -euo pipefail

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
build=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
prefix=$folder/prefix

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

cmake --install "$build" --prefix "$folder/first" >/dev/null
mv "$folder/first" "$prefix"
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name weft.pc)")
libraries=$(dirname "$PKG_CONFIG_PATH")
export here libraries PKG_CONFIG_PATH WEFT_SOCKET=none
cd "$folder"
