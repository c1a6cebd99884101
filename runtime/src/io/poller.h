#pragma once

#include <atomic>

#include "io/io_state.h"
#include "os/kernel_wait.h"
#include "support/file_descriptor.h"
#include "thread/thread_record.h"

namespace weft::detail {

// The descriptors that threads wait on. All cores poll the one set between passes, so no core is
// spent on I/O, and none takes any I/O with it when it stalls or leaves. Thread-safe.
class Poller {
 public:
  // The most events that one poll reports: fewer than a core has slots, so that they do not
  // overflow into the backlog.
  static constexpr int kBatch = 32;

  // Throws std::system_error.
  Poller();

  // From now on, each time that `fd` becomes readable, sets kReady in the thread's word. False,
  // with errno set, if the kernel refuses; EEXIST if `fd` is being watched.
  bool watch(int fd, Thread& thread);

  // From now on, reports the descriptor's edges. Returns 0 or an error number.
  int watch(IoState& state);

  // Tells this from the Poller of any other run, and is never 0.
  std::uint32_t serial() const { return serial_; }
  // Readable when poll() has something to do.
  int fd() const { return epoll_.get(); }

  // Ends a watch, even if `fd` has been closed; -1 stands for a number that has been reused since.
  // One more kReady may still arrive.
  void unwatch(int fd);

  bool isWatching() const { return watches_.load(std::memory_order_relaxed) != 0; }

  // Wakes the threads whose descriptors are ready, without waiting.
  void poll();

  // For Sleeper. Only the one caller whose tryBeginWatch() succeeded may sleep(), which lasts until
  // interrupt(), the deadline, or poll() has something to do.
  bool tryBeginWatch() { return !hasSleeper_.exchange(true, std::memory_order_acquire); }
  void endWatch() { hasSleeper_.store(false, std::memory_order_release); }
  void sleep(Time deadline);
  void interrupt();

 private:
  int add(int fd, std::uint32_t events, std::uint64_t watcher);

  const std::uint32_t serial_;
  support::FileDescriptor epoll_;
  support::FileDescriptor interrupts_;
  std::atomic<int> watches_{0};
  alignas(kCacheLinePair) std::atomic<bool> hasSleeper_{false};
};

}  // namespace weft::detail
