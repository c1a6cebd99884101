#pragma once

#include <atomic>
#include <boost/intrusive/set.hpp>
#include <mutex>

#include "os/kernel_wait.h"
#include "thread/thread_record.h"

namespace weft::detail {

// The deadlines of parked threads. It is a part of SlotlessThreads. Any thread may call it, and it
// allocates nothing. A resident thread's deadline is in its SlotTable instead, so short waits never
// come here.
class TimerQueue {
 public:
  // The first deadline. Relaxed, because cores poll it, and one that sleeps is interrupted when it
  // has to look again.
  Time earliest() const { return earliest_.load(std::memory_order_relaxed); }

  // Step P1 of the protocol for a thread with a deadline. False if it has been woken.
  bool park(Thread& thread, Word suspendedOn, Time deadline) {
    const std::lock_guard lock(mutex_);
    thread.timerArmed = true;
    if (!tryPark(thread, suspendedOn)) return false;
    thread.timerDeadline = deadline;
    threads_.insert(thread);
    publishEarliest();
    return true;
  }

  // A thread with timerArmed calls this as soon as it is resumed, for whatever reason.
  void cancel(Thread& self) {
    const std::lock_guard lock(mutex_);
    self.timerArmed = false;
    if (!self.timerHook.is_linked()) return;
    threads_.erase(threads_.iterator_to(self));
    publishEarliest();
  }

  // Unparks a thread that is due, for the caller to place. Null if there is none.
  Thread* takeDue(Time now) {
    while (earliest() <= now) {
      const std::lock_guard lock(mutex_);
      if (earliest() > now) break;
      Thread& thread = *threads_.begin();
      threads_.erase(threads_.begin());
      publishEarliest();
      // Under the lock, so that the thread cannot pass cancel() and be in another wait.
      if ((thread.word.fetch_and(~kParked, std::memory_order_acq_rel) & kParked) != 0) {
        return &thread;
      }
    }
    return nullptr;
  }

 private:
  struct ByDeadline {
    bool operator()(const Thread& a, const Thread& b) const {
      return a.timerDeadline < b.timerDeadline;
    }
  };
  using Hook = boost::intrusive::member_hook<Thread, boost::intrusive::set_member_hook<>,
                                             &Thread::timerHook>;

  void publishEarliest() {
    const Time first = threads_.empty() ? kNever : threads_.begin()->timerDeadline;
    if (first != earliest()) earliest_.store(first, std::memory_order_relaxed);
  }

  // Every core reads this at each tick.
  alignas(kCacheLinePair) std::atomic<Time> earliest_{kNever};
  alignas(kCacheLinePair) KernelMutex mutex_;
  boost::intrusive::multiset<Thread, Hook, boost::intrusive::compare<ByDeadline>> threads_;
};

}  // namespace weft::detail
