#pragma once

#include <sys/epoll.h>

#include <atomic>
#include <chrono>
#include <optional>

#include "host/worker/priority_loan.h"
#include "hosting/hosting.h"

namespace weft::host {

// One of the server's own threads, from its start routine's first instruction to its last. It lives
// on that thread's stack, and only that thread calls it.
//
// The thread is adopted, and moves to a core, when it first waits in epoll_wait(). Before any call
// that blocks in the kernel or concerns the kernel thread, it returns to its own kernel thread and
// stays there until its next epoll_wait(). So it gives a core up to other workers only in
// epoll_wait(), where a server holds no lock, or as ServerProfile::yieldsForMutexesIn allows.
class Worker {
 public:
  using Signals = hosting::AdoptedThread::Signals;

  explicit Worker(Signals signals = Signals::kStayPending);
  ~Worker();

  // The calling thread's, or null for one that is never adopted, such as the runtime's own.
  static Worker* current() { return current_; }

  // The same, but null unless the thread is on a core.
  static Worker* onCore() {
    Worker* const worker = current_;
    return worker != nullptr && worker->adopted_ && worker->adopted_->isOnCore() ? worker : nullptr;
  }

  // Call when the kernel has given the number `fd` to a new epoll instance.
  static void forgetDescriptor(int fd);

  void returnToKernelThread() {
    if (!adopted_) return;
    adopted_->returnToKernelThread();
    PriorityBorrower::setOnCore(false);
  }

  // These two need the thread to be on a core. A sleep leaves the core to the other workers.
  bool hasCpuToItself() const { return adopted_->hasCpuToItself(); }
  void sleep(std::chrono::nanoseconds length) { adopted_->sleep(length); }

  // epoll_wait(), on a core. If that cannot be done, it returns nothing, with the thread on its
  // own kernel thread.
  std::optional<int> wait(int epoll, epoll_event* events, int capacity, Deadline deadline);

 private:
  bool watch(int epoll);
  void unwatch();

  [[gnu::tls_model("initial-exec")]] static constinit thread_local Worker* current_;

  const Signals signals_;
  std::optional<hosting::AdoptedThread> adopted_;
  bool watching_ = false;
  // The watched descriptor; -1 if none, or if forgetDescriptor() found its number reused.
  std::atomic<int> epoll_{-1};
  // The last wait() returned without giving up the core.
  bool keptCore_ = false;
};

}  // namespace weft::host
