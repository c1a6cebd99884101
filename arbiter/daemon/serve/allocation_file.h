// The file that makes an allocation. docs/arbiter.md lists its keys.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/decide/rights.h"

namespace weft::arbiter {

inline constexpr std::string_view kAllocationFileEnding = ".toml";

// What such a file says.
struct AllocationFile {
  Rights rights = kDefaultRights;
  PodLabels labels;
};

// The name of the allocation that a file is meant for. Nothing for a file that is meant for none,
// such as a draft or an editor's backup.
std::optional<std::string> allocationNamedBy(std::string_view fileName);

// These two throw std::runtime_error with `path`, the cause and the remedy.
void checkAllocationName(const std::string& name, const std::string& path);
AllocationFile parseAllocationFile(std::string_view text, const std::string& path);

}  // namespace weft::arbiter
