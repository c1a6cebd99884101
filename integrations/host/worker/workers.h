#pragma once

#include <atomic>
#include <optional>

#include "host/worker/signal_safe_lock.h"
#include "host/worker/worker.h"

namespace weft::host {

// Lists the server's threads, and has the *gate* through which they move to cores. There is one per
// process. Any thread may call it, also in a signal handler.
//
// A worker, to move to a core,
//   W1. marks itself as away;
//   W2. looks at the gate, and stays where it is if that is closed.
// Whoever needs the workers on their own kernel threads
//   G1. closes the gate;
//   G2. recalls those that are away, until none is.
// All are sequentially consistent, so W2 sees G1 or G2 sees W1.
class Workers {
 public:
  static Workers& all() { return instance_; }

  // The gate is open once each closeGate() has had its openGate(). It begins closed once, for the
  // runtime that has not started.
  void closeGate() { closures_.fetch_add(1); }
  void openGate() { closures_.fetch_sub(1); }
  bool isGateOpen() const { return closures_.load() == 0; }

  // While this is set, a worker at the closed gate looks again every few milliseconds. Otherwise it
  // does so only after its next event. Clear it after openGate(), and read it before isGateOpen().
  void setOpeningSoon(bool soon) { isOpeningSoon_.store(soon); }
  bool isOpeningSoon() const { return isOpeningSoon_.load(); }

  // Step G2, once. Returns whether any worker was away. `cause` is counted as theirs for leaving.
  bool recallAll(Worker::Urgency urgency, std::optional<Departure> cause);

  // `visit` runs under a SignalSafeLock.
  template <typename Visit>
  void forEach(Visit visit) {
    const SignalSafeLock lock(mutex_);
    for (Worker* worker = first_; worker != nullptr; worker = worker->next_) visit(*worker);
  }

  // The threads that are listed, and those of them that have waited in epoll_wait().
  int threads() const { return threads_.load(); }
  int waiters() const { return waiters_.load(); }
  int mostWaiters() const { return mostWaiters_.load(); }
  arbiter::ServerCounters counters();

  // False in a child of vfork(), or of a fork that ran no handlers. Such a child must leave all of
  // the host library's state alone.
  bool isOwnProcess() const;
  // The child of fork() calls this. Only its one thread stays listed, and the gate is as at first.
  void restartInChild();

 private:
  friend class Worker;

  void add(Worker& worker);
  void remove(Worker& worker);
  void addWaiter();

  static constinit Workers instance_;

  std::atomic<int> closures_ = 1;
  std::atomic<bool> isOpeningSoon_ = false;
  std::atomic<int> threads_ = 0;
  std::atomic<int> waiters_ = 0;
  std::atomic<int> mostWaiters_ = 0;
  // 0 until the first thread is listed.
  std::atomic<pid_t> process_ = 0;

  // Guards the list, the counters of the workers that have ended, and Worker::adopted_.
  support::KernelMutex mutex_;
  Worker* first_ = nullptr;
  arbiter::ServerCounters ended_;
};

}  // namespace weft::host
