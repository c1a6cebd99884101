#include "daemon/os/unit.h"

#include <algorithm>

#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {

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
  std::string_view service;
  std::string_view scope;
  while (!group.empty()) {
    const std::string_view name = group.substr(0, group.find('/'));
    if (name.ends_with(".service")) service = name;
    if (name.ends_with(".scope") && !name.starts_with("weft-app-")) scope = name;
    group.remove_prefix(std::min(name.size() + 1, group.size()));
  }
  return support::printable(service.empty() ? scope : service);
}

}  // namespace weft::arbiter
