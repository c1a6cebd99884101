#pragma once

#include <pthread.h>
#include <sys/epoll.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>

#include "host/worker/priority_loan.h"
#include "host/worker/thread_view.h"
#include "host/worker/worker_counters.h"
#include "host/writes/write_holder.h"
#include "hosting/hosting.h"

namespace weft::host {

// One of the server's own threads, from its start routine's first instruction to its last. It lives
// on that thread's stack. Only that thread calls it, except where noted.
//
// The thread is adopted, and moves to a core, when it waits in epoll_wait() while the gate of
// Workers is open. Before any call that blocks in the kernel or concerns the kernel thread, it
// returns to its own kernel thread and stays there until its next epoll_wait(). So it gives a core
// up to other workers only in epoll_wait(), where a server holds no lock, or as
// ServerProfile::yieldsForMutexesIn allows.
//
// A recall can move the thread back between any two instructions of the server's code, or of a
// wrapper's. An answer from onCore() therefore stays true only within pinned().
class Worker {
 public:
  // Whether a recall waits for the worker's next epoll_wait(), or interrupts it with a signal.
  enum class Urgency { kAtNextWait, kAtOnce };

  Worker(bool mayBeAdopted, const ThreadView& view);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // The calling thread's, or null for one that is never adopted, such as the runtime's own.
  static Worker* current() { return current_; }

  // The same, but null unless the thread is on a core.
  static Worker* onCore() {
    Worker* const worker = current_;
    return worker != nullptr && worker->isOnCore() ? worker : nullptr;
  }

  // Call when the kernel has given the number `fd` to what may be another epoll instance.
  static void forgetDescriptor(int fd);

  bool isOnCore() const { return adopted_ && adopted_->isOnCore(); }
  bool mayBeAdopted() const { return holds_.load() == 0; }

  // Counts the thread among Workers::waiters(). Returns whether it was not counted before.
  bool noteWait();

  // epoll_wait(), on a core. If that cannot be done, or the thread is recalled, it returns nothing,
  // with the thread on its own kernel thread.
  std::optional<int> wait(int epoll, epoll_event* events, int capacity, Deadline deadline);

  // Does nothing if the thread is there already. The server's handlers may run in it.
  void returnToKernelThread(std::optional<Departure> cause);

  // Calls `action` while no recall can move the thread, and returns its result.
  template <typename Action>
  auto pinned(Action action) {
    const bool wasMovable = adopted_ && adopted_->pin();
    const auto result = action();
    if (wasMovable) unpin();
    return result;
  }

  // The thread is about to read `fd`. See AdoptedThread::noteReading().
  void noteReading(int fd) {
    if (++reads_ % kReadsPerNote == 0) passOnReading(fd);
  }

  // The worker has bytes held only while it is on a core.
  WriteHolder& writes() { return writes_; }

  // These four need the thread to be on a core, and pinned. A sleep leaves the core to others.
  CoreId core() const { return adopted_->core(); }
  bool hasCpuToItself() const { return adopted_->hasCpuToItself(); }
  bool isRecalled() const { return adopted_->isRecalled(); }
  void sleep(std::chrono::nanoseconds length);

  // ---- For a handler of hosting::kCoreSignals that runs on a core, with all signals blocked ----

  // Returns to the thread's own kernel thread, and runs its handlers, if it has been recalled.
  void answerRecall(ucontext_t& interrupted);
  // Returns there with all signals still blocked. False if the thread is pinned.
  bool leaveCoreInHandler(ucontext_t& interrupted);

  // ---- For any thread, within Workers::forEach() ----

  pid_t id() const { return id_; }
  pthread_t handle() const { return handle_; }
  ThreadView& view() { return view_; }
  std::chrono::nanoseconds timeOnCores() const;
  std::chrono::nanoseconds cpuTimeOfTurn() const;
  // False from before a move to a core until the signals that came meanwhile have been dealt with.
  // If a handler for one of those leaves by longjmp(), it stays false until the next wait().
  bool hasOwnMask() const { return hasOwnMask_.load(); }

  // Closes and opens a gate for this thread alone, which works like that of Workers.
  void hold() { holds_.fetch_add(1); }
  void release() { holds_.fetch_sub(1); }
  // Returns whether the thread was away.
  bool recall(Urgency urgency, std::optional<Departure> cause);

 private:
  friend class Workers;

  // A prime, so that no short pattern of reads hides the sockets.
  static constexpr unsigned kReadsPerNote = 17;

  static void restartInChild();

  bool adopt();
  bool watch(int epoll);
  bool moveToCore();
  std::optional<long> waitOnCore(int epoll, epoll_event* events, int capacity, Deadline deadline);
  void unpin();
  void passOnReading(int fd);
  std::optional<Departure> causeOfRecall() const;
  void prepareToLeave();
  void noteReturn(std::optional<Departure> cause);
  void restoreSignals();

  [[gnu::tls_model("initial-exec")]] static constinit thread_local Worker* current_;

  std::unique_ptr<hosting::AdoptedThread> adopted_;
  // The descriptor that it has claimed; -1 if none, or if forgetDescriptor() found it reused.
  std::atomic<int> epoll_{-1};
  // The last wait() returned without giving up the core.
  bool keptCore_ = false;
  bool hasWaited_ = false;
  unsigned reads_ = 0;
  // From step W1 of workers.h until the thread is back.
  std::atomic<bool> isAway_ = false;
  std::atomic<bool> hasOwnMask_ = true;
  std::atomic<int> holds_;
  std::atomic<std::optional<Departure>> recallCause_;
  WorkerCounters counters_;
  WriteHolder writes_;

  pid_t id_;
  const pthread_t handle_ = ::pthread_self();
  ThreadView view_;
  PriorityBorrower borrower_;
  Worker* previous_ = nullptr;
  Worker* next_ = nullptr;
};

}  // namespace weft::host
