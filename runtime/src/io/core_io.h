#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "io/io_backend.h"
#include "io/run_io.h"
#include "sched/core_table.h"

namespace weft::detail {

// One core's part in I/O: which back end it uses, when it polls that, and where its kernel thread
// sleeps. Each Core owns one. Only the core's kernel thread calls it, except where noted.
//
// A core starts with the run's EpollBackend. It chooses its lasting back end once, when one of its
// threads first waits for a Descriptor or has a call to batch.
class CoreIo {
 public:
  using BackendFactory = std::unique_ptr<IoBackend> (*)(EpollBackend&);

  CoreIo(Dispatcher& core, const CoreTable& cores, RunIo& run);

  // That of the core that the caller runs on. The caller must have a Dispatcher::current().
  static CoreIo& current() noexcept;
  // Makes this the calling kernel thread's current().
  void attach();

  // Where a thread of this core arms a descriptor. The first time that the core may have
  // descriptors of its own, it tries `makeOwn`, and does without if that returns null.
  IoBackend& backendForArming(BackendFactory makeOwn);

  // Makes the call for the running thread, together with those of other threads if the core has
  // many. The thread may be on another core when this returns.
  long transfer(const Transfer& transfer, BackendFactory makeOwn);

  // The running thread is about to wait for this descriptor, which is armed.
  void prepareWait(IoState& state);

  // The running adopted thread reads this descriptor, which is in an epoll set of its own.
  void noteAdoptedRead(int fd);

  // Whether the core's sockets have lately received from a network device that it can poll, and
  // whether it is free to do that now.
  bool hasDevice() const { return core_.now() < deviceKnownUntil_; }
  bool canPollDevice() const;

  // Whether there is any descriptor that the core might have to poll.
  bool hasDescriptors() const { return sharedSet_.hasDescriptors() || backend().isPerCore(); }
  bool hasOwnEvents() const { return backend().hasOwnEvents(); }

  bool isPollDue() const {
    return ((sharedSet_.hasDescriptors() && pollsSharedSet_) || backend().needsPolling()) &&
           isTimeToPoll();
  }
  void poll();
  // Reports the events that the last sleep() brought. Returns false if there were none.
  bool reportAfterSleep();
  void disarmAll();

  // Sleeps until interrupt(), the deadline or an event of the core's own descriptors. With
  // `watchSharedSet`, an event of that set ends the sleep too, unless another core is its watcher.
  // It may return early. Unless `watchSharedSet` is false, reportAfterSleep() must follow.
  // With `isBusy` it keeps the CPU, and polls the network device meanwhile.
  void sleep(Time deadline, bool watchSharedSet, bool isBusy = false);

  // Ends the present sleep(), or else the next, whose caller then sees all that this one wrote. Any
  // thread may call it.
  void interrupt();

  // See IoBackend. Any thread may call it.
  void surrenderEvents() { backend().surrenderEvents(); }

 private:
  // The values of sleepState_.
  static constexpr std::uint32_t kAwake = 0;
  static constexpr std::uint32_t kInterrupted = 1;
  static constexpr std::uint32_t kOnFutex = 2;
  static constexpr std::uint32_t kInBackend = 3;

  IoBackend& backend() const { return *backend_.load(std::memory_order_acquire); }
  bool isTimeToPoll() const;
  // Returns whether it has found one that the core can poll.
  bool lookForDevice(int fd);

  Dispatcher& core_;
  const CoreTable& cores_;
  RunIo& run_;
  EpollBackend& sharedSet_;
  // False for the background core, which must not hold up other threads' events.
  const bool pollsSharedSet_;
  bool mayChooseBackend_;
  std::unique_ptr<IoBackend> ownBackend_;
  // Points to sharedSet_ or ownBackend_.
  std::atomic<IoBackend*> backend_;
  Time lastPoll_;
  Time deviceKnownUntil_;
  Time nextLookForDevice_;
  SharedEvents taken_;

  // A futex. Other cores write it, so it has a cache line to itself.
  alignas(kCacheLinePair) std::atomic<std::uint32_t> sleepState_{kAwake};
};

}  // namespace weft::detail
