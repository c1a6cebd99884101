#include "host/worker/lock_waits.h"

#include <algorithm>
#include <cerrno>

#include "host/profiles/server_profile.h"
#include "support/raw_syscall.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;
using Clock = Deadline::Clock;
using std::chrono::nanoseconds;

// How long a worker spins first. On a CPU that others use, the holder may be waiting for this very
// CPU, so the spin is short.
constexpr nanoseconds kSpinOnSharedCpu = 5us;
// A holder that is running has unlocked by then.
constexpr nanoseconds kSpinBeforeSleep = 20us;
// On its own kernel thread a worker may queue behind batch work for milliseconds. Before it returns
// there, it is worth outlasting a holder that has been preempted only briefly.
constexpr nanoseconds kSpinBeforeReturn = 200us;

// A worker that may leave its core sleeps for a quarter of its wait so far, within these bounds.
constexpr nanoseconds kShortestSleep = 20us;
constexpr nanoseconds kLongestSleep = 500us;
// A worker that only tries now and then can lose for ever against a holder that locks again at
// once. So after this long it joins the mutex's own queue.
constexpr nanoseconds kSleepsBeforeReturn = 100ms;

}  // namespace

int awaitLock(Worker& worker, const void* mutexCaller, const std::function<int()>& tryLock) {
  const bool sleeps = profile().yieldsForMutexesIn.contains(mutexCaller);
  const nanoseconds ownCpuSpin = sleeps ? kSpinBeforeSleep : kSpinBeforeReturn;
  const nanoseconds spin = worker.hasCpuToItself() ? ownCpuSpin : kSpinOnSharedCpu;
  const auto start = Clock::now();
  for (nanoseconds waited{}; waited < (sleeps ? kSleepsBeforeReturn : spin);
       waited = Clock::now() - start) {
    if (waited < spin) {
      support::relax();
    } else {
      worker.sleep(std::clamp(waited / 4, kShortestSleep, kLongestSleep));
    }
    if (const int result = tryLock(); result != EBUSY) return result;
  }
  worker.returnToKernelThread();
  return EBUSY;
}

}  // namespace weft::host
