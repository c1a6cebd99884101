#include "testbed/needs.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "support/search_path.h"

namespace weft::testbed {

support::CpuList requireCpus(int count) {
  auto cpus = support::getAffinity();
  if (std::ssize(cpus) >= count) return cpus;
  throw Unavailable("this takes " + std::to_string(count) + " CPUs, and only " +
                    std::to_string(cpus.size()) + (cpus.size() == 1 ? " is" : " are") +
                    " available; use a larger machine, or widen this process's affinity");
}

bool isInstalled(const std::string& program) {
  return std::ranges::any_of(support::searchPath(program), [](const std::string& path) {
    return ::access(path.c_str(), X_OK) == 0;
  });
}

void requireProgram(const std::string& program, const std::string& package) {
  if (isInstalled(program)) return;
  throw Unavailable(program + " is not on the path; install it (apt-get install " +
                    (package.empty() ? program : package) + ")");
}

void requireDescriptors(int count) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  if (std::cmp_greater_equal(limit.rlim_cur, count) && ::setrlimit(RLIMIT_NOFILE, &limit) == 0) {
    return;
  }
  throw Unavailable("this takes " + std::to_string(count) + " descriptors; raise ulimit -Hn");
}

}  // namespace weft::testbed
