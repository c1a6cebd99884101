// The calls that tell a thread's CPU time. For a worker, that is the time of its own kernel thread
// and its time on cores together. Servers ask in their event loops, so a worker keeps its core.

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "host/interpose/wrapping.h"
#include "host/supervise/supervisor.h"
#include "host/worker/workers.h"

namespace {

using namespace weft::host;
using std::chrono::microseconds;
using std::chrono::nanoseconds;
using std::chrono::seconds;

// The kernel numbers the CPU clock of a thread with the complement of its id, above three bits.
constexpr clockid_t kPerThread = 4;
constexpr clockid_t kFromScheduler = 2;
constexpr clockid_t clockOf(pid_t thread) { return ~thread * 8 + kPerThread + kFromScheduler; }

bool isThreadsClock(clockid_t clock) {
  return clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && (clock & kPerThread) != 0);
}

int readClock(clockid_t clock, timespec* time) { return WEFT_NEXT(clock_gettime)(clock, time); }

nanoseconds lengthOf(const timespec& time) {
  return seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}
microseconds lengthOf(const timeval& time) {
  return seconds(time.tv_sec) + microseconds(time.tv_usec);
}

void add(timeval& time, microseconds more) {
  const timespec sum = weft::support::toTimespec(lengthOf(time) + more);
  time = {sum.tv_sec, sum.tv_nsec / 1000};
}

int readThreadsClock(clockid_t clock, timespec* time) {
  const pid_t id = clock < 0 ? ~(clock >> 3) : 0;
  const Worker* const self = Worker::current();
  nanoseconds onCores{};
  if (self != nullptr && (id == 0 || id == self->id())) {
    if (self->isOnCore()) clock = clockOf(self->id());
    onCores = self->timeOnCores();
  } else if (id != 0 && Workers::all().waiters() != 0 && Workers::all().isOwnProcess()) {
    Workers::all().forEach([&](const Worker& worker) {
      if (worker.id() == id) onCores = worker.timeOnCores();
    });
  }
  if (readClock(clock, time) != 0) return -1;
  *time = weft::support::toTimespec(lengthOf(*time) + onCores);
  return 0;
}

// `usage` is that of whichever kernel thread the worker is on. Its times give the shares in which
// the worker's new CPU time counts as user and as system time. Its counts may only rise.
void turnIntoWorkers(Worker& worker, rusage& usage) {
  timespec total{};
  readThreadsClock(CLOCK_THREAD_CPUTIME_ID, &total);
  rusage& told = worker.view().usage;
  const auto fresh = std::max(std::chrono::floor<microseconds>(lengthOf(total)) -
                                  lengthOf(told.ru_utime) - lengthOf(told.ru_stime),
                              microseconds());
  const std::chrono::duration<double> system = lengthOf(usage.ru_stime);
  const double share =
      system / std::max<decltype(+system)>(system + lengthOf(usage.ru_utime), microseconds(1));
  const auto freshSystem = std::chrono::floor<microseconds>(fresh * share);
  add(told.ru_stime, freshSystem);
  add(told.ru_utime, fresh - freshSystem);
  const auto raise = [](long& count, long now) { count = std::max(count, now); };
  raise(told.ru_maxrss, usage.ru_maxrss);
  raise(told.ru_minflt, usage.ru_minflt);
  raise(told.ru_majflt, usage.ru_majflt);
  raise(told.ru_inblock, usage.ru_inblock);
  raise(told.ru_oublock, usage.ru_oublock);
  raise(told.ru_nvcsw, usage.ru_nvcsw);
  raise(told.ru_nivcsw, usage.ru_nivcsw);
  usage = told;
}

// A timer may start a thread, and one on a thread's clock runs only while the worker is on its own
// kernel thread.
void beforeTimer(const long* arguments) {
  returnToKernelThread(Departure::kThread);
  if (isThreadsClock(static_cast<clockid_t>(arguments[0]))) Supervisor::watchForCpuTimers();
}

}  // namespace

WEFT_REDIRECT(timer_create, beforeTimer)

#pragma GCC visibility push(default)
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return isThreadsClock(clock) ? readThreadsClock(clock, time) : readClock(clock, time);
}

int getrusage(__rusage_who_t who, rusage* usage) noexcept {
  if (WEFT_NEXT(getrusage)(who, usage) != 0) return -1;
  Worker* const worker = who == RUSAGE_THREAD ? Worker::current() : nullptr;
  if (worker != nullptr && worker->timeOnCores() != nanoseconds()) turnIntoWorkers(*worker, *usage);
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop
