#include "host/worker/lock_waits.h"

#include <algorithm>
#include <cerrno>

#include "host/profiles/server_profile.h"
#include "host/worker/priority_loan.h"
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
constexpr nanoseconds kSpinBeforeLoan = 20us;
// On its own kernel thread a worker may queue behind batch work for milliseconds. Before it returns
// there, it is worth outlasting a holder that has been preempted only briefly.
constexpr nanoseconds kWaitBeforeReturn = 200us;

// After its spin, a worker waits in steps of a quarter of its wait so far, within these bounds.
constexpr nanoseconds kShortestStep = 20us;
constexpr nanoseconds kLongestStep = 500us;
constexpr nanoseconds kLongestLoan = 50us;
// A worker that only tries now and then can lose for ever against a holder that locks again at
// once. So after this long it joins the mutex's own queue.
constexpr nanoseconds kSleepsBeforeReturn = 100ms;

// Returns EBUSY if the worker should leave its core.
int awaitOnCore(Worker& worker, const MutexRequest& request, const std::function<int()>& tryLock) {
  const bool sleeps = profile().yieldsForMutexesIn.contains(request.caller);
  const nanoseconds spin = worker.hasCpuToItself() ? kSpinBeforeLoan : kSpinOnSharedCpu;
  const nanoseconds patience = sleeps ? kSleepsBeforeReturn : kWaitBeforeReturn;
  const auto start = Clock::now();
  // A loan holds up the whole core, and does not help a holder that is blocked. So loans alternate
  // with sleeps, in which the other workers run.
  bool hasLent = false;
  for (nanoseconds waited{}; waited < patience && !worker.isRecalled();
       waited = Clock::now() - start) {
    const nanoseconds step = std::clamp(waited / 4, kShortestStep, kLongestStep);
    if (waited < spin) {
      support::relax();
    } else if (!(hasLent && sleeps) && request.mutex != nullptr &&
               lendPriority(*request.mutex, std::min(step, kLongestLoan))) {
      hasLent = true;
    } else if (sleeps) {
      worker.sleep(step);
      hasLent = false;
    } else if (!worker.hasCpuToItself()) {
      break;
    }
    if (const int result = tryLock(); result != EBUSY) return result;
  }
  return EBUSY;
}

}  // namespace

int awaitLock(Worker& worker, const MutexRequest& request, const std::function<int()>& tryLock) {
  const int result = worker.pinned(
      [&] { return worker.isOnCore() ? awaitOnCore(worker, request, tryLock) : EBUSY; });
  if (result == EBUSY) worker.returnToKernelThread(Departure::kLock);
  return result;
}

}  // namespace weft::host
