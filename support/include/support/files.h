// Whole-file reads and writes, for the small files of /proc, /sys and cgroups.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weft::support {

// The file's contents, or nothing (with errno set) if it cannot be read.
std::optional<std::string> readFile(const std::string& path);

// Writes `text` to an existing file in one call. False (with errno set) on failure.
bool writeFile(const std::string& path, std::string_view text);

}  // namespace weft::support
