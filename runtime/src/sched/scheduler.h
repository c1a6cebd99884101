// What the cores of one run share, and the placement of threads on them.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "io/poller.h"
#include "sched/class_table.h"
#include "sched/core.h"
#include "sched/lane.h"
#include "sched/latency_watch.h"
#include "thread/thread_pool.h"
#include "weft/config.h"
#include "weft/core_policy.h"

namespace weft::detail {

class BlockingCalls;
class CoreManager;

// Thread-safe.
class Scheduler {
 public:
  // Has the shared core, `maxCores` dedicated ones and the background core, all closed.
  Scheduler(CorePolicy& policy, int maxCores, const Config& config, BlockingCalls& blockingCalls);

  // ---- Placement ----

  // `local` is Core::current(). A false id if there is no room; `closure` is then untouched.
  ThreadId create(Core* local, ThreadClass threadClass, const Closure& closure) noexcept;

  // Finds a slot, now or later, for a runnable thread that has none and that the caller has to
  // itself. It goes to `preferred` if its class may.
  void place(Thread& thread, Core* preferred = nullptr) noexcept;

  // Parks the thread if it is still waiting, else places it.
  void relocate(const Evicted& evicted, Core* preferred = nullptr) noexcept;

  void drainBacklog(Lane& lane) noexcept;
  void wakeDueThreads(Lane& lane, Time now) noexcept;

  // Has `idle` take over from each core that has been in one run since the last such call.
  void rescueStalledCores(Core& idle, Time now);

  // ---- Cores ----

  const std::vector<std::unique_ptr<Core>>& cores() const { return cores_; }
  int maxCores() const { return static_cast<int>(cores_.size()) - 2; }
  Core& core(CoreId id) const { return id == kBackgroundCore ? *cores_.back() : *cores_.at(id); }
  Core& sharedCore() const { return *cores_[kSharedCore]; }

  void addHeldCores(int change);

  // Cores in the role kServing, which see to I/O and timers.
  int servingCores() const { return servingCores_.load(); }
  // Only the CoreManager calls this, under its mutex.
  void setRole(Core& core, Core::Role role);
  // Has each core that may be asleep, but the background core, look at its duties again.
  void interruptSleepers();

  // For the monitor: sleeps while no core is held, the other two sleep and `stop` is zero.
  void awaitActivity(const std::atomic<std::uint32_t>& stop);
  // Call after ending any of those three conditions.
  void noteActivity();

  // ---- Counting ----

  // Counts a thread that a plain kernel thread brings into being, before it is placed.
  void countOutsideCreation() { outsideCreations_.fetch_add(1); }
  // Never false while a thread lives, provided that no plain kernel thread is creating one.
  bool hasThreads() const;
  Statistics statistics(CoreId id) const;

  bool allowsIoUring() const { return allowsIoUring_; }
  ClassTable& classes() { return classes_; }
  Lane& laneOf(ThreadClass threadClass) { return lanes_[threadClass == kBackgroundClass ? 1 : 0]; }
  LatencyWatch& latencyWatch() { return latencyWatch_; }
  void setManager(CoreManager& manager) { manager_ = &manager; }
  CoreManager& manager() const { return *manager_; }
  BlockingCalls& blockingCalls() const { return blockingCalls_; }
  Poller& poller() { return poller_; }
  ThreadPool& pool() { return pool_; }

 private:
  // A slot that has been claimed, if `core` is set, and must be published to.
  struct Claim {
    Core* core = nullptr;
    MaskAndCount before{0};
  };

  static Claim tryClaim(Core& core);
  Claim claim(Core* local, ThreadClass threadClass);
  Core& chooseCore(Core* local, const CoreList& list);
  Claim claimAnywhere(ThreadClass threadClass);
  Core& listed(const CoreList& list, std::size_t index) const;
  void handOff(const Claim& claim, Thread* thread);

  // Read at every placement, and hardly ever written.
  ClassTable classes_;
  LatencyWatch latencyWatch_;
  CoreManager* manager_ = nullptr;
  BlockingCalls& blockingCalls_;
  std::vector<std::unique_ptr<Core>> cores_;
  const bool canSeize_;
  const bool allowsIoUring_;
  Poller poller_;

  std::array<Lane, 2> lanes_;
  alignas(kCacheLinePair) ThreadPool pool_;

  alignas(kCacheLinePair) std::atomic<std::int64_t> outsideCreations_{0};
  // These three and the cores' kAsleep are sequentially consistent: of two threads that each
  // write one and read another, at least one sees the other's write.
  std::atomic<int> heldCores_{0};
  std::atomic<int> servingCores_{0};
  std::atomic<std::uint32_t> monitorAsleep_{0};

  KernelMutex rescueMutex_;
  Time nextRescue_;
  // Each core's DispatchLock::activity() at the last rescue.
  std::vector<std::uint64_t> seenActivity_;
};

}  // namespace weft::detail
