// The runtime places threads; a policy decides how many cores to ask for and which threads each
// one serves.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <span>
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

// Where a core is. A field is -1 if that is not known, as when the core is not tied to a CPU.
struct CoreLocation {
  int cpu = -1;
  // The lowest CPU among its hyperthread siblings.
  int physicalCore = -1;
  int socket = -1;
  int numaNode = -1;
};

enum class LatencySource {
  // From a thread's creation, or its wake-up after a long wait, until it runs. One in eight is
  // sampled, which adds a clock read to each.
  kSchedulingDelay,
  // What the application passes to reportLatency().
  kReported,
};

// What a policy may ask of the runtime, from within any of its calls but getCores(). None waits.
class CoreControl {
 public:
  // The configured bounds, cut down to what the process could be given. Cores have the ids 1 to
  // maxCores().
  virtual int minCores() const = 0;
  virtual int maxCores() const = 0;

  // Asks for `count` cores in all, brought within the bounds. They arrive later, or never. Index n
  // of `countsByNode` says how many of them should be on NUMA node n.
  virtual void setRequestedCores(int count, std::span<const int> countsByNode = {}) = 0;

  // For any core, kSharedCore included. A core's totals also grow while it is not available to
  // the policy, so take a first reading in coreAvailable().
  virtual Statistics statistics(CoreId core) const = 0;

  // From now on, fills in Statistics::latencySamples and latenciesOverTarget.
  virtual void watchLatency(LatencySource source, std::chrono::nanoseconds target) = 0;

  // The rest abort unless `core` is available: from coreAvailable() to coreUnavailable(),
  // inclusive.

  // Threads that run there, could, or have only just begun to wait.
  virtual int threadsOnCore(CoreId core) const = 0;
  virtual CoreLocation location(CoreId core) = 0;

  // Places each of the core's threads anew by its class, as soon as the running one yields or
  // waits. Take the core off their lists or disable it first, or they may come back.
  virtual void migrateThreadsFromCore(CoreId core) = 0;

  // When this returns no further thread is placed on the core, even from a list read earlier.
  virtual void disableCreationsOnCore(CoreId core) = 0;

  // Disables the core, migrates its threads and has it sleep in the kernel, which leaves a whole
  // physical core to its hyperthread sibling. It is still held.
  virtual void idleCore(CoreId core) = 0;

  // Undoes either of the two. A core is enabled when it becomes available.
  virtual void enableCreationsOnCore(CoreId core) = 0;

 protected:
  ~CoreControl() = default;
};

// All calls but getCores() come one at a time, on any thread. They must not call the runtime except
// through CoreControl, nor wait for a user thread, and only start() may throw.
class CorePolicy {
 public:
  static constexpr std::chrono::milliseconds kTickInterval{5};

  virtual ~CorePolicy() = default;

  // The first call of each run of the runtime, which then holds no core and asks for the minimum.
  // `control` lasts for that run.
  virtual void start(CoreControl& control) = 0;

  // The cores on which threads of this class run. With an empty list, or only disabled cores, they
  // run on the shared core. Those on a core that has left the list move within a millisecond of
  // their next yield. The list must last as long as the run. Any thread calls this at any time, so
  // it must neither lock nor allocate.
  virtual const CoreList& getCores(ThreadClass threadClass) = 0;

  // `core` was granted and accepts threads.
  virtual void coreAvailable(CoreId core) = 0;

  // `core` is about to leave, or to serve an exclusive thread: take it off every list. The runtime
  // then moves its threads.
  virtual void coreUnavailable(CoreId core) = 0;

  // Called every kTickInterval, except while no core is held, none is asked for beyond the
  // minimum, and no thread runs.
  virtual void tick() {}
};

}  // namespace weft
