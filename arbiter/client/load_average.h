#pragma once

#include <algorithm>
#include <chrono>

#include "protocol/load_record.h"
#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

// Turns an application's totals into the moving averages of a LoadRecord. The client owns it, and
// calls it under its mutex.
class LoadAverage {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  explicit LoadAverage(TimePoint start) : lastAt_(start) {}

  // Until the first add() it has the wrong sum, as a blank page does.
  const LoadRecord& record() const { return record_; }

  void add(const Load& load, TimePoint now) {
    const std::chrono::duration<double> interval = now - lastAt_;
    if (interval.count() <= 0) return;
    const double kept = LoadRecord::weightAfter(interval);
    const auto blend = [&](std::uint64_t& average, std::chrono::nanoseconds time, double least) {
      constexpr double kMost = 1e9;
      const double sample = std::clamp(time / interval, least, kMost) * LoadRecord::kScale;
      average = std::llround(kept * static_cast<double>(average) + (1 - kept) * sample);
    };
    blend(record_.cores, load.heldTime - last_.heldTime, 1);
    blend(record_.busy, load.busyTime - last_.busyTime, 0);
    blend(record_.runnable, load.runnableTime - last_.runnableTime, 0);
    record_.writtenAt = std::chrono::nanoseconds(now.time_since_epoch()).count();
    // A total read while it changes may be a little short, and Prometheus takes any fall for a
    // reset.
    record_.busyTime = std::max(load.busyTime.count(), static_cast<std::int64_t>(record_.busyTime));
    record_.coresBeyondRequest = std::max(load.coresBeyondRequest, 0);
    record_.sum = record_.expectedSum();
    last_ = load;
    lastAt_ = now;
  }

 private:
  Load last_;
  TimePoint lastAt_;
  LoadRecord record_{.cores = static_cast<std::uint64_t>(LoadRecord::kScale)};
};

}  // namespace weft::arbiter
