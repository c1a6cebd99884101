// Lets the holder of a mutex run at the priority of the worker that waits for it.
//
// A server's other threads, such as memcached's LRU maintainer, have ordinary priority. One that is
// preempted while it holds a mutex would keep the workers waiting for as long as batch work keeps
// it from a CPU.
//
// The server's mutex cannot be a priority-inheritance futex itself, because the kernel would take
// an adopted thread's own kernel thread for the holder. So each of the server's threads has a
// second futex of that kind, and the kernel believes whatever thread id it finds there.
//
// A lender, of which a thread has one at a time,
//   L1. writes the holder's thread id to the holder's futex;
//   L2. looks whether that thread still holds the mutex, and gives up if not;
//   L3. waits for the futex, which raises the holder's priority, and unlocks it if it gets it.
// The holder
//   H1. unlocks the mutex;
//   H2. unlocks its futex if it finds its own id there, which ends the loan.
// All are sequentially consistent, so either L2 sees H1 or H2 sees L1. The timeout of L3 could not
// replace H2: the kernel may ignore it for as long as the holder is running.
#pragma once

#include <pthread.h>

#include <chrono>

namespace weft::host {

// While this exists, workers can lend their priority to the calling thread. The Worker of one of
// the server's threads owns it, and only that thread calls it. Up to 256 threads can borrow, and
// any further ones do without.
class PriorityBorrower {
 public:
  // `tid` is the id of the thread's own kernel thread.
  explicit PriorityBorrower(pid_t tid);
  PriorityBorrower(const PriorityBorrower&) = delete;
  PriorityBorrower& operator=(const PriorityBorrower&) = delete;
  ~PriorityBorrower();

  // For the child of a fork. Its own object must be made anew afterwards.
  static void forgetOtherThreads();

  // A thread cannot borrow while it is on a core, where it has the core's priority.
  static void setOnCore(bool onCore);

  // Step H2. Any thread may call it after it has unlocked a mutex.
  static void endLoan() {
    if (borrowing_ != nullptr) borrowing_->unlockFutex();
  }

 private:
  void unlockFutex() const;

  // The calling thread's object. The second is null while the thread is on a core.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local PriorityBorrower* own_;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local PriorityBorrower* borrowing_;

  pid_t tid_;
  // Its place in the table of borrowers, or -1.
  int index_ = -1;
};

// Blocks the calling kernel thread until the holder of `mutex` unlocks a mutex, or for `duration`
// if the holder does not run. The holder inherits the caller's real-time priority meanwhile, so it
// preempts batch work, or takes the caller's CPU if its cpuset has that.
//
// Returns false at once if the caller has no such priority, if the holder cannot borrow or has a
// lender already, or if the kernel is older than 5.14. It needs no privilege and keeps errno.
bool lendPriority(const pthread_mutex_t& mutex, std::chrono::nanoseconds duration);

}  // namespace weft::host
