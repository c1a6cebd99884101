#include "daemon/os/usage_meter.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "support/cpu_list.h"
#include "support/files.h"

namespace weft::arbiter {
namespace {

// The CPUs of nohz_full=. Without any, the file is absent or says "(null)".
const support::CpuList& ticklessCpus() {
  static const auto cpus =
      support::parseCpuList(support::readFile("/sys/devices/system/cpu/nohz_full").value_or(""))
          .value_or(support::CpuList{});
  return cpus;
}

}  // namespace

bool UsageMeter::isSupported() { return ::access("/proc/self/schedstat", R_OK) == 0; }

UsageMeter::UsageMeter(pid_t pid, pid_t tid, TimePoint now)
    : task_("/proc/" + std::to_string(pid) + "/task/" + std::to_string(tid)),
      schedstat_(::open((task_ + "/schedstat").c_str(), O_RDONLY | O_CLOEXEC)),
      periodBegan_(now),
      times_(readTimes().value_or(Times{})) {
  if (!ticklessCpus().empty()) ticklessState_ = readThreadState(task_);
}

std::optional<UsageMeter::Times> UsageMeter::readTimes() const {
  char text[96] = {};
  if (::pread(schedstat_.get(), text, sizeof text - 1, 0) <= 0) return std::nullopt;
  char* rest = nullptr;
  const std::chrono::nanoseconds running(std::strtoll(text, &rest, 10));
  return Times{running, std::chrono::nanoseconds(std::strtoll(rest, nullptr, 10))};
}

// The kernel adds to a thread's times when it sleeps and at each timer tick. On a CPU without
// ticks, the times of a thread that never sleeps can therefore stand still for a second.
bool UsageMeter::ranWithoutTicks() {
  if (ticklessCpus().empty()) return false;
  const ThreadState before = std::exchange(ticklessState_, readThreadState(task_));
  return before.runnable && ticklessState_.runnable && before.sleeps == ticklessState_.sleeps &&
         std::ranges::binary_search(ticklessCpus(), ticklessState_.cpu);
}

std::optional<Usage> UsageMeter::measure(TimePoint now) {
  const bool ranThroughout = ranWithoutTicks();
  const auto times = readTimes();
  if (!times) return std::nullopt;
  const std::chrono::duration<double> period = now - std::exchange(periodBegan_, now);
  const Times before = std::exchange(times_, *times);
  stateBefore_ = std::exchange(state_, std::nullopt);
  if (ranThroughout) return Usage{.running = 1, .runnable = 1};
  const double running = (times_.running - before.running) / period;
  return Usage{.running = running,
               .runnable = running + (times_.waiting - before.waiting) / period};
}

int UsageMeter::addDetails(Usage& usage) {
  state_ = readThreadState(task_);
  // Without the earlier state, only a thread that has not run at all is known not to have slept.
  const bool stayedAwake = stateBefore_
                               ? stateBefore_->runnable && stateBefore_->sleeps == state_->sleeps
                               : usage.running == 0;
  usage.sleepless = state_->runnable && stayedAwake;
  return state_->cpu;
}

}  // namespace weft::arbiter
