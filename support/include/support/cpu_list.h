// Sets of CPUs, in the kernel's list format ("0-3,8") and as affinity masks of any size.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::support {

// CPU numbers, ascending and without repeats.
using CpuList = std::vector<int>;

// Above the largest NR_CPUS that Linux can be built with; bounds what bad input can allocate.
inline constexpr int kCpuNumberLimit = 1 << 16;

// Nothing if `text` is malformed. Blank text is the empty list.
std::optional<CpuList> parseCpuList(std::string_view text);
std::string formatCpuList(const CpuList& cpus);

// Empty if /sys does not say.
CpuList onlineCpus();

// The CPUs that thread `tid` (0: the caller) may run on; empty if there is no such thread.
CpuList getAffinity(pid_t tid = 0);

// False (with errno set) if the kernel refuses.
bool setAffinity(const CpuList& cpus, pid_t tid = 0);

}  // namespace weft::support
