#include "host/profiles/server_profile.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "host/profiles/memcached.h"
#include "host/profiles/memcached_arguments.h"

namespace weft::host {
namespace {

constinit ServerProfile chosen;

// The configuration may ask for a master too. That one sets the variable, and then executes itself
// anew before it first waits.
bool isHaproxysMaster(std::span<char*> arguments) {
  return std::getenv("HAPROXY_MWORKER") != nullptr ||
         std::ranges::any_of(arguments,
                             [](std::string_view word) { return word.starts_with("-W"); });
}

}  // namespace

// The choice is made here and not in `weft run`, so that it also reaches a server that a script
// starts.
const ServerProfile& chooseProfile(std::span<char*> arguments, AllowedCores allowedCores) {
  const std::string_view path = arguments.empty() ? "" : arguments[0];
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (memcached::isMemcached(name)) return chosen = memcachedProfile(arguments, allowedCores());
  const bool isRedis = name.starts_with("redis-") || name.starts_with("valkey-");
  return chosen = {.hostsOnlyChildren = name == "haproxy" && isHaproxysMaster(arguments),
                   .holdsWrites = isRedis,
                   .testsMemoryInCrashes = isRedis,
                   .arguments = arguments};
}

const ServerProfile& profile() { return chosen; }

}  // namespace weft::host
