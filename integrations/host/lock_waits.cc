#include "lock_waits.h"

#include <link.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <span>

#include "os/kernel_wait.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;
using detail::Nanoseconds;

// On a CPU that others use, the holder may be waiting for this very one.
constexpr Nanoseconds kSpinOnSharedCpu = 5us;
// A holder that is running is done by then.
constexpr Nanoseconds kSpinBeforeNap = 20us;
// At home a worker may queue behind batch work for milliseconds, so that trip is worth outlasting a
// holder that has been briefly preempted.
constexpr Nanoseconds kSpinBeforeHome = 200us;

// A nap lasts a quarter of the wait so far, within these bounds.
constexpr Nanoseconds kShortestNap = 20us;
constexpr Nanoseconds kLongestNap = 500us;
// Trying now and then can lose for ever against a holder that locks again at once.
constexpr Nanoseconds kNapsBeforeHome = 100ms;

// The addresses of the program, without its libraries. Empty unless naps are allowed.
std::uintptr_t programBegin = 0;
std::uintptr_t programEnd = 0;

}  // namespace

void allowNapsInProgram() {
  ::dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void*) {
        for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          const std::uintptr_t begin = program->dlpi_addr + segment.p_vaddr;
          if (programEnd == 0) programBegin = begin;
          programEnd = begin + segment.p_memsz;
        }
        // The program comes first, and its segments ascend.
        return 1;
      },
      nullptr);
}

int awaitLock(Worker& worker, const void* mutexCaller, const std::function<int()>& tryLock) {
  const auto caller = reinterpret_cast<std::uintptr_t>(mutexCaller);
  const bool naps = caller >= programBegin && caller < programEnd;
  const Nanoseconds ownCpuSpin = naps ? kSpinBeforeNap : kSpinBeforeHome;
  const Nanoseconds spin = worker.hasCpuToItself() ? ownCpuSpin : kSpinOnSharedCpu;
  const detail::Time start = detail::Clock::now();
  for (Nanoseconds waited{}; waited < (naps ? kNapsBeforeHome : spin);
       waited = detail::Clock::now() - start) {
    if (waited < spin) {
      detail::relax();
    } else {
      worker.nap(std::clamp(waited / 4, kShortestNap, kLongestNap));
    }
    if (const int result = tryLock(); result != EBUSY) return result;
  }
  worker.goHome();
  return EBUSY;
}

}  // namespace weft::host
