#include "host/profiles/server_profile.h"

#include <algorithm>
#include <string_view>

#include "host/profiles/memcached.h"
#include "host/profiles/memcached_arguments.h"

namespace weft::host {
namespace {

constinit ServerProfile chosen;

bool hasMasterFlag(std::span<char*> arguments) {
  return std::ranges::any_of(arguments,
                             [](std::string_view word) { return word.starts_with("-W"); });
}

}  // namespace

// The choice is made here and not in `weft run`, so that it also reaches a server that a script
// starts.
const ServerProfile& chooseProfile(std::span<char*> arguments) {
  const std::string_view path = arguments.empty() ? "" : arguments[0];
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (memcached::isMemcached(name)) return chosen = memcachedProfile(arguments);
  const bool isRedis = name.starts_with("redis-") || name.starts_with("valkey-");
  return chosen = {.hostsOnlyChildren = name == "haproxy" && hasMasterFlag(arguments),
                   .holdsWrites = isRedis,
                   .testsMemoryInCrashes = isRedis,
                   .arguments = arguments};
}

const ServerProfile& profile() { return chosen; }

}  // namespace weft::host
