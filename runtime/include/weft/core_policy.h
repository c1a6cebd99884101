// The runtime places threads; a policy decides how many cores to ask for and which threads each
// one serves.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <vector>

#include "weft/statistics.h"
#include "weft/thread.h"

namespace weft {

// A set of cores that one thread at a time changes while any number read it without a lock. A
// reader that races with a change may see a core twice, or one that just left; placement
// tolerates both.
class CoreList {
 public:
  explicit CoreList(std::size_t capacity) : cores_(capacity) {}

  std::size_t size() const { return size_.load(std::memory_order_acquire); }
  CoreId operator[](std::size_t index) const {
    return cores_[index].load(std::memory_order_relaxed);
  }
  bool contains(CoreId core) const { return find(core) != kAbsent; }

  // Does nothing if `core` is present. Throws std::out_of_range beyond the capacity.
  void add(CoreId core) {
    if (contains(core)) return;
    const std::size_t count = size();
    cores_.at(count).store(core, std::memory_order_relaxed);
    size_.store(count + 1, std::memory_order_release);
  }

  // Does nothing if `core` is absent. The last core takes its place.
  void remove(CoreId core) {
    const std::size_t index = find(core);
    if (index == kAbsent) return;
    const std::size_t last = size() - 1;
    cores_[index].store((*this)[last], std::memory_order_relaxed);
    size_.store(last, std::memory_order_release);
  }

 private:
  static constexpr std::size_t kAbsent = ~std::size_t{0};

  std::size_t find(CoreId core) const {
    for (std::size_t index = 0, count = size(); index < count; ++index) {
      if ((*this)[index] == core) return index;
    }
    return kAbsent;
  }

  std::vector<std::atomic<CoreId>> cores_;
  // Released after the entries below it are written.
  std::atomic<std::size_t> size_{0};
};

// What a policy may ask of the runtime, from within any of its calls but getCores().
class CoreControl {
 public:
  // The configured bounds, cut down to what the process could be given. Cores have the ids 1 to
  // maxCores().
  virtual int minCores() const = 0;
  virtual int maxCores() const = 0;

  // Asks for `count` cores in all, brought within the bounds. They arrive later, or never.
  virtual void setRequestedCores(int count) = 0;

  virtual Statistics statistics(CoreId core) const = 0;

 protected:
  ~CoreControl() = default;
};

// All calls but getCores() come one at a time, on kernel threads of the runtime's. They must not
// wait for a user thread, and only start() may throw.
class CorePolicy {
 public:
  static constexpr std::chrono::milliseconds kTickInterval{5};

  virtual ~CorePolicy() = default;

  // The first call of each run of the runtime, which then holds no core and asks for the minimum.
  // `control` lasts for that run.
  virtual void start(CoreControl& control) = 0;

  // The cores on which threads of this class are placed, when they are created and when they wake
  // from a long wait. With an empty list they run on the shared core. The list must last as long
  // as the run. Any thread calls this at any time, so it should neither lock nor allocate.
  virtual const CoreList& getCores(ThreadClass threadClass) = 0;

  // `core` was granted and accepts threads.
  virtual void coreAvailable(CoreId core) = 0;

  // `core` is about to leave: take it off every list. The runtime then moves its threads.
  virtual void coreUnavailable(CoreId core) = 0;

  // Called every kTickInterval, except while no core is held, none is asked for beyond the
  // minimum, and no thread runs.
  virtual void tick() {}
};

// Runs all classes on all cores, and sizes the request to the load, from zero cores up.
std::shared_ptr<CorePolicy> makeDefaultPolicy();

}  // namespace weft
