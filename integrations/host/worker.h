#pragma once

#include <sys/epoll.h>

#include <atomic>
#include <chrono>
#include <optional>

#include "sched/guest.h"

namespace weft::host {

// One of the server's own threads, from its start routine's first instruction to its last.
//
// It is adopted as a user thread when it first waits in epoll_wait(). Before any call that blocks
// in the kernel or concerns the kernel thread it goes home, and stays until its next epoll_wait().
// So a user thread gives up its core only in epoll_wait(), where a server holds no lock, or as
// allowNapsInProgram() says.
class Worker {
 public:
  using Signals = detail::Guest::Signals;

  explicit Worker(Signals signals = Signals::kStayPending);
  ~Worker();

  // The calling thread's, or null for one that is never adopted, such as the runtime's own.
  static Worker* current() { return current_; }

  // The same, but null unless it is running as a user thread.
  static Worker* away() {
    Worker* const worker = current_;
    return worker != nullptr && worker->guest_ && worker->guest_->isAway() ? worker : nullptr;
  }

  // Call when the kernel has given the number `fd` to a new epoll instance.
  static void forgetDescriptor(int fd);

  void goHome() {
    if (guest_) guest_->goHome();
  }

  // These two need the thread to be away. A nap leaves the core to the other workers.
  bool hasCpuToItself() const { return guest_->hasCpuToItself(); }
  void nap(std::chrono::nanoseconds length) { guest_->sleep(length); }

  // epoll_wait(), as a user thread. Nothing, with the thread at home, if that cannot be done.
  std::optional<int> wait(int epoll, epoll_event* events, int capacity, Deadline deadline);

 private:
  bool watch(int epoll);
  void unwatch();

  [[gnu::tls_model("initial-exec")]] static constinit thread_local Worker* current_;

  const Signals signals_;
  std::optional<detail::Guest> guest_;
  bool watching_ = false;
  // The watched descriptor; -1 if none, or if forgetDescriptor() found its number reused.
  std::atomic<int> epoll_{-1};
  // The last wait() returned without giving up the core.
  bool keptCore_ = false;
};

}  // namespace weft::host
