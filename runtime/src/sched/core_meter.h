// The bookkeeping behind weft::Statistics.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/kernel_wait.h"
#include "weft/statistics.h"

namespace weft::detail {

// A total that one thread adds to, without a locked instruction, and any may read.
class Counter {
 public:
  void add(std::int64_t amount = 1) {
    value_.store(value_.load(std::memory_order_relaxed) + amount, std::memory_order_release);
  }
  std::int64_t read() const { return value_.load(std::memory_order_acquire); }

 private:
  std::atomic<std::int64_t> value_{0};
};

// Elapsed time that one thread starts and stops. It is one word, so any thread may read it, and
// the reading includes a period that is still going on.
class Stopwatch {
 public:
  bool isRunning() const { return (state_.read() & 1) != 0; }
  void start(Time now) { state_.add(1 - 2 * now.time_since_epoch().count()); }
  void stop(Time now) { state_.add(2 * now.time_since_epoch().count() - 1); }

  Nanoseconds read(Time now) const {
    const std::int64_t state = state_.read();
    return Nanoseconds(state >> 1) + (state & 1) * now.time_since_epoch();
  }

 private:
  // Twice the total; while running, less twice the start time, plus one.
  Counter state_;
};

// Measures how busy one core is. Its Dispatcher owns it, and only the core's own kernel thread
// calls it, except where noted. A *pass* is one round of the scan over the slots. Turns and passes
// are counted without reading the clock, and are given their share of the time at the next tick.
class CoreMeter {
 public:
  void beginHolding(Time now);
  void endHolding(Time now);

  bool isIdle() const { return idle_.isRunning(); }
  // When the present idle period began.
  Time idleSince() const { return lastTick_; }
  void endIdle(Time now) {
    idle_.stop(now);
    busySince_ = lastTick_ = now;
  }

  // A thread gets a turn. `wrapped` says that the scan went round to find it.
  [[gnu::always_inline]] void countTurn(bool wrapped) {
    if (wrapped) endPass();
    ++turnsInPass_;
  }

  // Publishes what has been counted, and starts an idle period if `idle`. Returns the busy time
  // since the last call.
  Nanoseconds tick(Time now, bool idle);

  // For the monitor: `waiting` threads sat behind a pass that outlasted a whole `interval`.
  void addStalledLoad(int waiting, Nanoseconds interval) {
    stalledTime_.add(waiting * interval.count());
  }

  // These two are for any thread.
  void countLatency(bool overTarget) {
    if (overTarget) overTarget_.fetch_add(1, std::memory_order_relaxed);
    latencies_.fetch_add(1, std::memory_order_relaxed);
  }
  Statistics read(Time now) const;

  Counter created;
  Counter completed;
  Counter takenOver;

 private:
  void endPass() {
    passes_ += turnsInPass_ != 0 ? 1 : 0;
    turns_ += turnsInPass_;
    squaredTurns_ += turnsInPass_ * turnsInPass_;
    turnsInPass_ = 0;
  }

  std::int64_t turnsInPass_ = 0;
  // Of the passes that have ended since busySince_.
  std::int64_t passes_ = 0;
  std::int64_t turns_ = 0;
  std::int64_t squaredTurns_ = 0;
  Time busySince_;
  Time lastTick_;

  Stopwatch held_;
  Stopwatch idle_;
  // Weighted loaded time beyond the busy time, in ns, from the core and from the monitor.
  Counter queuedTime_;
  Counter stalledTime_;
  Counter totalTurns_;
  Counter totalPasses_;
  Counter grants_;
  Counter releases_;
  std::atomic<std::int64_t> latencies_{0};
  std::atomic<std::int64_t> overTarget_{0};
};

}  // namespace weft::detail
