#include "support/cpu_list.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "support/files.h"
#include "support/text.h"

namespace weft::support {

std::optional<CpuList> parseCpuList(std::string_view text) {
  std::set<int> cpus;
  text = trim(text);
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const auto end = std::min(text.find(',', start), text.size());
    const auto range = trim(text.substr(start, end - start));
    const auto dash = range.find('-');
    const auto first = parseNumber<int>(range.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : parseNumber<int>(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= kCpuNumberLimit) return std::nullopt;
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.insert(cpu);
    start = end + 1;
  }
  return CpuList(cpus.begin(), cpus.end());
}

std::string formatCpuList(const CpuList& cpus) {
  std::string text;
  for (std::size_t first = 0; first < cpus.size();) {
    std::size_t last = first;
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    if (!text.empty()) text += ',';
    text += std::to_string(cpus[first]);
    if (last > first) text.append("-").append(std::to_string(cpus[last]));
    first = last + 1;
  }
  return text;
}

CpuList onlineCpus() {
  return parseCpuList(readFile("/sys/devices/system/cpu/online").value_or("")).value_or(CpuList{});
}

CpuList getAffinity(pid_t tid) {
  // The kernel refuses a mask that is smaller than its own, whose size it does not tell.
  for (int size = CPU_SETSIZE; size <= kCpuNumberLimit; size *= 2) {
    std::vector<cpu_set_t> mask(size / CPU_SETSIZE);
    const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
    if (::sched_getaffinity(tid, bytes, mask.data()) != 0) {
      if (errno == EINVAL) continue;
      break;
    }
    CpuList cpus;
    for (int cpu = 0; cpu < size; ++cpu) {
      if (CPU_ISSET_S(cpu, bytes, mask.data())) cpus.push_back(cpu);
    }
    return cpus;
  }
  return {};
}

bool setAffinity(const CpuList& cpus, pid_t tid) {
  std::vector<cpu_set_t> mask(cpus.empty() ? 1 : cpus.back() / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  return ::sched_setaffinity(tid, bytes, mask.data()) == 0;
}

}  // namespace weft::support
