#pragma once

#include <dirent.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weft::support {

enum class Entries { kAll, kFolders };

// The names in a folder, in the kernel's order; none if it cannot be read. A symbolic link does
// not count as a folder.
inline std::vector<std::string> listFolder(const std::string& path,
                                           Entries wanted = Entries::kAll) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(path.c_str()), ::closedir);
  std::vector<std::string> names;
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    if (wanted == Entries::kAll || entry->d_type == DT_DIR) names.emplace_back(name);
  }
  return names;
}

}  // namespace weft::support
