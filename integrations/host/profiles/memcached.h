#pragma once

#include "host/profiles/server_profile.h"

namespace weft::host {

// The profile for memcached with these arguments. Call it once. It raises the hard limit on open
// files if the workers that it adds need that. `allowedCores` is the arbiter's limit, if known.
ServerProfile memcachedProfile(std::span<char*> arguments, std::optional<int> allowedCores);

}  // namespace weft::host
