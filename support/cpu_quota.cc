#include "support/cpu_quota.h"

#include <sstream>

#include "support/files.h"

namespace weft::support {
namespace {

// Both "max" and -1 mean that the group in `folder` has no quota.
std::optional<double> quotaIn(const std::string& folder) {
  const auto read = [&](const char* name) { return readFile(folder + name).value_or(""); };
  std::istringstream text(read("/cpu.max") + read("/cpu.cfs_quota_us") +
                          read("/cpu.cfs_period_us"));
  double quota = 0;
  double period = 0;
  if (text >> quota >> period && quota > 0 && period > 0) return quota / period;
  return std::nullopt;
}

}  // namespace

std::optional<double> cpuQuotaOf(const std::string& process, const std::string& root) {
  std::optional<double> tightest;
  // Each line is "id:controllers:path", with no controllers for cgroup v2.
  std::istringstream groups(readFile(root + "/proc/" + process + "/cgroup").value_or(""));
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Up to the top of the mount, which in a container is the container's own group.
    for (;; path.resize(path.rfind('/'))) {
      const auto quota = quotaIn(mount + path);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (path.find('/') == std::string::npos) break;
    }
  }
  return tightest;
}

}  // namespace weft::support
