#include "weft/statistics.h"

#include <stdexcept>
#include <string>

#include "scheduler_ref.h"

namespace weft {
namespace {

void addScaled(Statistics& to, const Statistics& from, int sign) {
  for (const auto time :
       {&Statistics::totalTime, &Statistics::idleTime, &Statistics::weightedLoadedTime}) {
    to.*time += sign * from.*time;
  }
  for (const auto count :
       {&Statistics::threadsCreated, &Statistics::threadsCompleted, &Statistics::contendedCreations,
        &Statistics::threadsRun, &Statistics::passes, &Statistics::threadsTakenOver,
        &Statistics::coreIncrements, &Statistics::coreDecrements}) {
    to.*count += sign * from.*count;
  }
}

}  // namespace

Statistics& Statistics::operator+=(const Statistics& other) {
  addScaled(*this, other, 1);
  return *this;
}

Statistics Statistics::operator-(const Statistics& earlier) const {
  Statistics difference = *this;
  addScaled(difference, earlier, -1);
  return difference;
}

Statistics statistics() {
  const detail::SchedulerRef reference;
  const detail::Scheduler& scheduler = reference.require();
  Statistics sum;
  for (const auto& core : scheduler.cores()) sum += scheduler.statistics(core->id());
  return sum;
}

Statistics statistics(std::span<const CoreId> cores) {
  const detail::SchedulerRef reference;
  const detail::Scheduler& scheduler = reference.require();
  Statistics sum;
  for (const CoreId id : cores) {
    if (id < 0 || id >= std::ssize(scheduler.cores())) {
      throw std::out_of_range("there is no core " + std::to_string(id) + "; see heldCores()");
    }
    sum += scheduler.statistics(id);
  }
  return sum;
}

std::vector<CoreId> heldCores() {
  const detail::SchedulerRef reference;
  std::vector<CoreId> held;
  for (const auto& core : reference.require().cores()) {
    if (core->isListed()) held.push_back(core->id());
  }
  return held;
}

CoreId currentCore() noexcept {
  const detail::Core* core = detail::Core::current();
  return core != nullptr ? core->id() : kNoCore;
}

}  // namespace weft
