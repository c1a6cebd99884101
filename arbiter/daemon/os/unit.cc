#include "daemon/os/unit.h"

#include <algorithm>

#include "daemon/decide/short_text.h"
#include "support/files.h"

namespace weft::arbiter {
namespace {

// Returns the first name in `path` that is not a slice's, and leaves in `path` what follows it.
std::string_view takeFirstBelowSlices(std::string_view& path) {
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (!name.empty() && !name.ends_with(".slice")) return name;
  }
  return {};
}

}  // namespace

std::string systemdGroupOf(pid_t pid) {
  std::string lines = "\n";
  lines += support::readFile("/proc/" + std::to_string(pid) + "/cgroup").value_or("");
  for (const std::string_view label : {":name=systemd:", "\n0::"}) {
    const auto found = lines.find(label);
    if (found == std::string::npos) continue;
    const auto start = found + label.size();
    return lines.substr(start, lines.find('\n', start) - start);
  }
  return "";
}

std::string unitNamedBy(std::string_view group) {
  const std::string_view unit = takeFirstBelowSlices(group);
  if (unit.starts_with("user@") && unit.ends_with(".service")) {
    const std::string_view own = takeFirstBelowSlices(group);
    if (own.ends_with(".service"))
      return shortPrintable(std::string(unit) + "/" + std::string(own));
  }
  const bool isOthersScope = unit.ends_with(".scope") && !unit.starts_with("weft-app-");
  return unit.ends_with(".service") || isOthersScope ? shortPrintable(unit) : "";
}

}  // namespace weft::arbiter
