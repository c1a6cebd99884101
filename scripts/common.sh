# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# install_packages GROUP...: installs whatever is missing from those groups of packages.txt.
install_packages() {
  local group packages package service missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: install the equivalents of scripts/packages.txt yourself." >&2
    return
  fi
  while read -r group packages; do
    [[ -n $group && " $* " == *" $group "* ]] || continue
    for package in $packages; do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
    done
  done <scripts/packages.txt
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "packages are missing; as root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}"
  [[ -d /run/systemd/system ]] || return 0
  for service in memcached redis-server nginx haproxy postgresql; do
    [[ " ${missing[*]}" == *" $service"* ]] || continue
    echo "Debian has started the service $service, which Weft does not use." \
      "To stop it: systemctl disable --now $service"
  done
}

# configure FOLDER CMAKE_ARGUMENT...
configure() {
  local generator=(-G Ninja)
  # A folder keeps the generator that it was made with.
  [[ ! -e $1/CMakeCache.txt ]] || generator=()
  cmake -S . -B "$1" "${generator[@]}" --log-level=WARNING "${@:2}"
}

# build FOLDER [TARGET]
build() {
  cmake --build "$1" --parallel "$(nproc)" --target "${2:-all}"
}

# run_tests FOLDER CTEST_ARGUMENT...
run_tests() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error "${@:2}"
}
