#include "bench/needs.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <utility>

namespace weft::bench {

support::CpuList requireCpus(int count) {
  auto cpus = support::getAffinity();
  if (std::ssize(cpus) >= count) return cpus;
  throw Unavailable("this takes " + std::to_string(count) + " CPUs, and only " +
                    std::to_string(cpus.size()) + (cpus.size() == 1 ? " is" : " are") +
                    " available; use a larger machine, or widen this process's affinity");
}

bool isInstalled(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && ::access(folder.append("/").append(program).c_str(), X_OK) == 0) {
      return true;
    }
  }
  return false;
}

void requireProgram(const std::string& program) {
  if (isInstalled(program)) return;
  throw Unavailable(program + " is not on the path; install it (apt-get install " + program + ")");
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

}  // namespace weft::bench
