#pragma once

#include <atomic>

#include "io/io_backend.h"
#include "support/file_descriptor.h"
#include "thread/thread_record.h"

namespace weft::detail {

// The back end that always works: one epoll set, the *shared set*, which all cores poll between
// turns. So no core is spent on I/O, and none takes any descriptor with it when it stalls or
// leaves. The Runtime owns it. Any thread may call it, except that only the watcher may sleep().
//
// At most one core, the *watcher*, sleeps on the set, so that a ready descriptor wakes only one. It
// sleeps in epoll_wait() itself, so the call that ends the sleep also brings the events.
class EpollBackend final : public IoBackend {
 public:
  // Throws std::system_error.
  EpollBackend();

  std::error_code arm(IoState& state) override;
  void disarm(IoState& state) override;
  void poll(unsigned moveEvery = 0) override;
  void sleep(const Sleep& sleep, SharedEvents& taken) override;
  void interrupt() override;
  bool prepareBusyPolling(int fd, unsigned device) override;

  // No core has descriptors of its own here.
  bool isPerCore() const override { return false; }
  void disarmAll() override {}
  bool hasOwnEvents() const override { return false; }
  bool needsPolling() const override { return false; }
  void surrenderEvents() override {}

  // Takes over a descriptor from a core's own set. It reports no edge unless there is input, or
  // room that a thread waits for. The caller holds `state.armMutex`. False if the kernel refuses.
  bool inherit(IoState& state);

  // Wakes the threads that `taken` has events for, and empties it.
  void report(SharedEvents& taken);

  // From now on, each time that `fd` becomes readable, sets kReady in the thread's word. Returns
  // false, with errno set, if the kernel refuses; EEXIST means that `fd` is being watched.
  bool watch(int fd, Thread& thread);
  // Ends a watch, even if `fd` has been closed. Pass -1 if its number has been reused since. One
  // more kReady may still arrive.
  void unwatch(int fd);

  // Lets busy sleeps poll the device of a socket whose events go to some other epoll set. That
  // lasts until the socket is closed.
  void learnDeviceFrom(int fd);

  bool hasDescriptors() const { return descriptors_.load(std::memory_order_relaxed) != 0; }

  // Makes the caller the watcher, unless there is one.
  bool tryBecomeWatcher() { return !hasWatcher_.exchange(true); }
  bool hasWatcher() const { return hasWatcher_.load(std::memory_order_relaxed); }
  void resignAsWatcher() { hasWatcher_.store(false, std::memory_order_release); }

  // Readable when poll() has something to do.
  int fd() const { return epoll_.get(); }

 private:
  // Returns 0 or an error number.
  int add(int fd, std::uint32_t events, std::uint64_t token);
  void take(SharedEvents& taken, int timeoutMs);
  void setTimer(Time deadline);
  void setBusyPolling(bool isBusy);
  void clearInterrupts();

  support::FileDescriptor epoll_;
  // These two are in the set, to end the watcher's sleep: an eventfd that interrupt() writes, and a
  // timerfd for its deadline. A timeout on each epoll_wait() would start and cancel a kernel timer
  // for every request, whereas one setting of the timerfd lasts through many sleeps.
  support::FileDescriptor interrupts_;
  support::FileDescriptor timer_;
  // Not counting those two.
  std::atomic<int> descriptors_{0};
  alignas(kCacheLinePair) std::atomic<bool> hasWatcher_{false};
  // When the timerfd fires or has fired. Only the watcher touches this.
  Time timerDue_ = kNever;
  // Whether a wait on the set polls the network device. Only the watcher touches this too.
  bool isBusy_ = false;
};

}  // namespace weft::detail
