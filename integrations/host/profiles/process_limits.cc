#include "host/profiles/process_limits.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>
#include <sstream>

#include "support/files.h"
#include "support/text.h"

namespace weft::host {
namespace {

constexpr long kUnlimited = std::numeric_limits<long>::max();

long asNumber(rlim_t limit) { return static_cast<long>(std::min<rlim_t>(limit, kUnlimited)); }

long softLimit(__rlimit_resource_t resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? asNumber(limit.rlim_cur) : kUnlimited;
}

std::optional<long> numberInFile(const std::string& path) {
  return support::parseNumber<long>(support::trim(support::readFile(path).value_or("")));
}

long threadsLeftIn(const std::string& mount, std::string cgroup) {
  long left = kUnlimited;
  while (true) {
    if (const auto most = numberInFile(mount + cgroup + "/pids.max")) {
      left = std::min(left, *most - numberInFile(mount + cgroup + "/pids.current").value_or(0));
    }
    const auto slash = cgroup.rfind('/');
    if (slash == std::string::npos) return left;
    cgroup.resize(slash);
  }
}

}  // namespace

long allowDescriptors(long count) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return 0;
  const long before = asNumber(limit.rlim_max);
  if (before >= count) return before;
  limit.rlim_max = static_cast<rlim_t>(count);
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0 ? count : before;
}

bool isAddressSpaceLimited() {
  return softLimit(RLIMIT_AS) != kUnlimited || softLimit(RLIMIT_DATA) != kUnlimited;
}

long threadsLeftByRlimit() {
  const long limit = softLimit(RLIMIT_NPROC);
  if (limit == kUnlimited) return limit;
  // The limit counts one user's threads, some of which the process may be unable to see. The number
  // of all threads on the machine, which follows the slash in this file, is a safe bound on those.
  const std::string load = support::readFile("/proc/loadavg").value_or("");
  const auto slash = load.find('/');
  // A sandbox can hide the file. The kernel's default limit is far above this guess.
  constexpr long kThreadsIfUnknown = 2048;
  return limit - (slash != std::string::npos ? std::strtol(&load[slash + 1], nullptr, 10)
                                             : kThreadsIfUnknown);
}

long threadsLeftByCgroups(const std::string& root) {
  long left = kUnlimited;
  std::istringstream lines(support::readFile(root + "/proc/self/cgroup").value_or(""));
  for (std::string line; std::getline(lines, line);) {
    // Each line is NUMBER:CONTROLLERS:PATH, and the one for cgroup v2 names no controller.
    const std::string rest = line.substr(line.find(':') + 1);
    if (rest.starts_with(':')) {
      left = std::min(left, threadsLeftIn(root + "/sys/fs/cgroup", rest.substr(1)));
    } else if (constexpr std::string_view kPids = "pids:"; rest.starts_with(kPids)) {
      left = std::min(left, threadsLeftIn(root + "/sys/fs/cgroup/pids", rest.substr(kPids.size())));
    }
  }
  return left;
}

}  // namespace weft::host
