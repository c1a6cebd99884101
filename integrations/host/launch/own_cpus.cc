#include "host/launch/own_cpus.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "support/files.h"
#include "support/text.h"

namespace weft::host {
namespace {

using support::CpuList;

// The CPUs of the caller's cpuset, on cgroup v1 or v2. Nothing if a sandbox hides them.
std::optional<CpuList> cpusOfCpuset() {
  const auto named = support::readFile("/proc/self/cpuset");
  if (!named) return std::nullopt;
  const std::string path(support::trim(*named));
  auto text = support::readFile("/sys/fs/cgroup" + path + "/cpuset.cpus.effective");
  if (!text) text = support::readFile("/sys/fs/cgroup/cpuset" + path + "/cpuset.effective_cpus");
  return text ? support::parseCpuList(*text) : std::nullopt;
}

// Whether the caller may use all of its cpuset, so that nobody has given it an affinity of its own.
bool fillsCpuset() {
  // The kernel widens a cpuset a moment before it widens the affinities of its threads.
  constexpr int kLooks = 5;
  for (int look = 1;; ++look) {
    const auto cpuset = cpusOfCpuset();
    if (!cpuset) return false;
    if (std::ranges::includes(support::getAffinity(), *cpuset)) return true;
    if (look == kLooks) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(look));
  }
}

}  // namespace

CpuList cpusOf(const arbiter::Status& status) {
  CpuList all;
  for (const auto& core : status.cores) all.insert(all.end(), core.cpus.begin(), core.cpus.end());
  std::ranges::sort(all);
  return all;
}

CpuList cpusWithoutArbiter(const std::string& lists) {
  CpuList cpus = support::getAffinity();
  const auto colon = lists.find(':');
  if (colon == std::string::npos) return cpus;
  const CpuList all = support::parseCpuList(lists.substr(colon + 1)).value_or(cpus);
  // The unmanaged CPUs can have changed since `weft run`, if this program was started much later.
  const bool isArbitersDoing =
      cpus != all && (support::parseCpuList(lists.substr(0, colon)) == cpus || fillsCpuset());
  return isArbitersDoing ? all : cpus;
}

}  // namespace weft::host
