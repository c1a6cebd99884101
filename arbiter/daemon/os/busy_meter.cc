#include "daemon/os/busy_meter.h"

#include <sstream>

#include "daemon/os/process.h"
#include "support/files.h"

namespace weft::arbiter {
namespace {

constexpr std::chrono::milliseconds kShortestPeriod(50);
// Shares of the period. docs/arbiter.md states them.
constexpr double kBusyFrom = 0.9;
constexpr double kBusyDownTo = 0.7;
// Time that a hypervisor withholds is not counted, so less will do for a thread that never slept.
constexpr double kBusyIfSleepless = 0.25;

}  // namespace

bool BusyMeter::start(pid_t pid, pid_t tid, TimePoint now) {
  task_ = "/proc/" + std::to_string(pid) + "/task/" + std::to_string(tid);
  const auto first = read(now);
  last_ = first.value_or(Reading{});
  busy_ = false;
  return first.has_value();
}

bool BusyMeter::isBusy(TimePoint now) {
  const auto next = now - last_.time >= kShortestPeriod ? read(now) : std::nullopt;
  if (!next) return busy_;
  const double share =
      std::chrono::duration<double>(next->runnable - last_.runnable) / (now - last_.time);
  busy_ = share >= (next->sleeps == last_.sleeps ? kBusyIfSleepless
                    : busy_                      ? kBusyDownTo
                                                 : kBusyFrom);
  last_ = *next;
  return busy_;
}

std::optional<BusyMeter::Reading> BusyMeter::read(TimePoint now) const {
  const auto times = support::readFile(task_ + "/schedstat");
  if (!times) return std::nullopt;
  std::int64_t runningNs = 0;
  std::int64_t waitingNs = 0;
  std::istringstream(*times) >> runningNs >> waitingNs;
  return Reading{now, std::chrono::nanoseconds(runningNs + waitingNs), countSleeps(task_)};
}

}  // namespace weft::arbiter
