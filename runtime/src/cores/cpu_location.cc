#include "cores/cpu_location.h"

#include <dirent.h>

#include <memory>
#include <string_view>

#include "support/files.h"
#include "support/text.h"

namespace weft::detail {
namespace {

// The number that a file starts with, or -1.
int firstNumberIn(const std::string& path) {
  const std::string text = support::readFile(path).value_or("");
  return support::parseNumber<int>(text.substr(0, text.find_first_not_of("0123456789")))
      .value_or(-1);
}

int nodeOf(const std::string& cpuFolder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(cpuFolder.c_str()), ::closedir);
  if (!folder) return -1;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name.starts_with("node")) return support::parseNumber<int>(name.substr(4)).value_or(-1);
  }
  // A kernel without NUMA support has the one node, and does not list it.
  return 0;
}

}  // namespace

CoreLocation locateCpu(int cpu, const std::string& root) {
  if (cpu < 0) return {};
  const std::string folder = root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu);
  return {.cpu = cpu,
          .physicalCore = firstNumberIn(folder + "/topology/thread_siblings_list"),
          .socket = firstNumberIn(folder + "/topology/physical_package_id"),
          .numaNode = nodeOf(folder)};
}

}  // namespace weft::detail
