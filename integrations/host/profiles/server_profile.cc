#include "host/profiles/server_profile.h"

#include <algorithm>
#include <string_view>

#include "host/profiles/memcached.h"
#include "host/profiles/memcached_arguments.h"

namespace weft::host {
namespace {

constinit ServerProfile chosen;

bool isHaproxyMaster(std::span<char*> arguments) {
  if (arguments.empty()) return false;
  const std::string_view program = arguments[0];
  return program.substr(program.rfind('/') + 1) == "haproxy" &&
         std::ranges::any_of(arguments,
                             [](std::string_view word) { return word.starts_with("-W"); });
}

}  // namespace

// The choice is made here and not in `weft run`, so that it also reaches a server that a script
// starts.
const ServerProfile& chooseProfile(std::span<char*> arguments) {
  if (!arguments.empty() && memcached::isMemcached(arguments[0])) {
    return chosen = memcachedProfile(arguments);
  }
  return chosen = {.hostsOnlyChildren = isHaproxyMaster(arguments), .arguments = arguments};
}

const ServerProfile& profile() { return chosen; }

}  // namespace weft::host
