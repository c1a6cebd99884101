#include "host/profiles/server_profile.h"

#include "host/profiles/memcached.h"
#include "host/profiles/memcached_arguments.h"

namespace weft::host {
namespace {

constinit ServerProfile chosen;

}  // namespace

// The choice is made here and not in `weft run`, so that it also reaches a server that a script
// starts.
const ServerProfile& chooseProfile(std::span<char*> arguments) {
  const bool isMemcached = !arguments.empty() && memcached::isMemcached(arguments[0]);
  return chosen = isMemcached ? memcachedProfile(arguments) : ServerProfile{.arguments = arguments};
}

const ServerProfile& profile() { return chosen; }

}  // namespace weft::host
