#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include "os/kernel_wait.h"
#include "thread/thread_record.h"

namespace weft::detail {

// Runnable threads that found every core of their class full, oldest first. Because of it a
// wake-up cannot fail, and it is empty except under overload. It is a part of SlotlessThreads. Any
// thread may call it, and it allocates nothing.
//
// Threads that wait to create another stand in the same line. The first of them takes a place at
// its end, and later ones join that place. When the place has reached the front and there is room,
// they are all woken, oldest first. So a creator waits for one round of the backlog at most.
class Backlog {
 public:
  bool isEmpty() const { return classes_.load() == 0; }
  // Whether threads of the class, or creators of such threads, are waiting here.
  bool holds(ThreadClass threadClass) const {
    return (classes_.load(std::memory_order_relaxed) & bitOf(queueOf(threadClass))) != 0;
  }

  void push(Thread& thread, ThreadClass threadClass) {
    const std::lock_guard lock(mutex_);
    Queue& queue = occupy(threadClass);
    thread.next = nullptr;
    (queue.head == nullptr ? queue.head : queue.tail->next) = &thread;
    queue.tail = &thread;
    ++queue.length;
  }

  // Puts the caller in line as a creator, and calls `afterJoining()`. Returns true when its turn
  // has come, and false at the deadline or at a stop request.
  template <typename AfterJoining>
  bool awaitTurn(ThreadClass threadClass, Deadline deadline, const std::stop_token& stop,
                 AfterJoining afterJoining) {
    std::unique_lock lock(mutex_);
    Queue& queue = occupy(threadClass);
    queue.creators.lock();
    if (queue.creators.size() == 0) queue.aheadOfCreators = queue.length;
    const auto ticket = queue.creators.enqueueAndUnlock(deadline, stop);
    lock.unlock();
    afterJoining();
    return queue.creators.wait(ticket);
  }

  // Offers each class's threads in order to `tryPlace(thread)`, until it returns false. Creators
  // get their turn only if `hasRoom(threadClass)`.
  template <typename TryPlace, typename HasRoom>
  void drain(TryPlace tryPlace, HasRoom hasRoom) {
    std::unique_lock lock(mutex_);
    std::uint64_t admitted = 0;
    for (std::uint64_t candidates = classes_.load(); candidates != 0;) {
      const int index = leastRecentlyServed(candidates);
      Queue& queue = queues_[index];
      const bool hasCreators = queue.creators.size() != 0 && (admitted & bitOf(index)) == 0;
      Thread* const first = queue.head;
      Thread* const second = first != nullptr ? first->next : nullptr;
      if (hasCreators && queue.aheadOfCreators == 0 && hasRoom(index)) {
        admitted |= bitOf(index);
      } else if (first != nullptr && tryPlace(*first)) {
        queue.head = second;
        --queue.length;
        if (queue.aheadOfCreators != 0) --queue.aheadOfCreators;
      } else {
        if (first == nullptr && !hasCreators) classes_.fetch_and(~bitOf(index));
        candidates &= ~bitOf(index);
        continue;
      }
      queue.servedAt = ++served_;
    }
    // Waking a thread may push it here.
    lock.unlock();
    for (; admitted != 0; admitted &= admitted - 1) {
      WaitQueue& creators = queues_[std::countr_zero(admitted)].creators;
      creators.lock();
      creators.unlockAndWake(creators.size());
    }
  }

 private:
  static_assert(kThreadClasses <= 64);

  struct Queue {
    Thread* head = nullptr;
    Thread* tail = nullptr;
    std::size_t length = 0;
    // The value of served_ when the class last had a turn.
    std::uint64_t servedAt = 0;
    // Threads join this only under the mutex, but leave it without.
    WaitQueue creators;
    // How many of the threads must get a slot before the creators' turn.
    std::size_t aheadOfCreators = 0;
  };

  static int queueOf(ThreadClass threadClass) {
    return threadClass < kThreadClasses ? threadClass : kExclusiveClass;
  }
  static std::uint64_t bitOf(int index) { return std::uint64_t{1} << index; }

  // These two need the mutex.
  Queue& occupy(ThreadClass threadClass) {
    if (!holds(threadClass)) classes_.fetch_or(bitOf(queueOf(threadClass)));
    return queues_[queueOf(threadClass)];
  }

  // Classes may share their cores, so they take turns at the slots that come free.
  int leastRecentlyServed(std::uint64_t candidates) const {
    int best = std::countr_zero(candidates);
    for (; candidates != 0; candidates &= candidates - 1) {
      const int index = std::countr_zero(candidates);
      if (queues_[index].servedAt < queues_[best].servedAt) best = index;
    }
    return best;
  }

  // A bit for each class that has threads or creators here. A creator that gives up leaves its bit
  // for the next drain() to clear. Sequentially consistent, so that either the shared core sees a
  // push before it sleeps, or the pusher sees that it sleeps.
  alignas(kCacheLinePair) std::atomic<std::uint64_t> classes_{0};
  alignas(kCacheLinePair) KernelMutex mutex_;
  // Counts the turns of all classes.
  std::uint64_t served_ = 0;
  std::array<Queue, kThreadClasses> queues_;
};

}  // namespace weft::detail
