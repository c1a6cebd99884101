// Which of Weft's system calls a unit's SystemCallFilter= forbids.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "service/unit_settings.h"

namespace weft::cli {

// The members of each of systemd's sets, such as "@process". A member is a call or another set.
using SyscallSets = std::map<std::string, std::vector<std::string>>;

// Reads the output of `systemd-analyze syscall-filter`.
SyscallSets parseSyscallSets(const std::string& listing);

// The calls of `weft run` and the host library that the filter forbids, in alphabetical order.
std::vector<std::string> forbiddenCalls(const UnitSettings& settings, const SyscallSets& sets);

// Whether the lists assigned to `key` allow a name. SystemCallFilter= and RestrictAddressFamilies=
// work alike: a first list allows only its members, or forbids them if it starts with "~", and each
// later one adds or takes away. `names` holds the name and every set that contains it.
bool listsAllow(const UnitSettings& settings, std::string_view key,
                const std::vector<std::string>& names);

}  // namespace weft::cli
