#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>

#include "os/kernel_wait.h"
#include "thread/thread_record.h"

namespace weft::detail {

// Runnable threads that found every core of their class full, oldest first. Because of it a
// wake-up cannot fail, and it is empty except under overload. It is a part of SlotlessThreads. Any
// thread may call it, and it allocates nothing.
class Backlog {
 public:
  bool isEmpty() const { return classes_.load() == 0; }
  bool holds(ThreadClass threadClass) const {
    return (classes_.load(std::memory_order_relaxed) >> queueOf(threadClass) & 1) != 0;
  }

  void push(Thread& thread, ThreadClass threadClass) {
    const std::lock_guard lock(mutex_);
    Queue& queue = queues_[queueOf(threadClass)];
    thread.next = nullptr;
    if (queue.head == nullptr) {
      queue.head = &thread;
      classes_.fetch_or(std::uint64_t{1} << queueOf(threadClass));
    } else {
      queue.tail->next = &thread;
    }
    queue.tail = &thread;
  }

  // Offers each class's threads in order to `tryPlace(thread)`, until it returns false.
  template <typename TryPlace>
  void drain(TryPlace tryPlace) {
    const std::lock_guard lock(mutex_);
    for (std::uint64_t rest = classes_.load(); rest != 0; rest &= rest - 1) {
      const ThreadClass threadClass = std::countr_zero(rest);
      Queue& queue = queues_[threadClass];
      while (queue.head != nullptr) {
        Thread* const next = queue.head->next;
        if (!tryPlace(*queue.head)) break;
        queue.head = next;
      }
      if (queue.head == nullptr) classes_.fetch_and(~(std::uint64_t{1} << threadClass));
    }
  }

 private:
  static_assert(kThreadClasses <= 64);

  static int queueOf(ThreadClass threadClass) {
    return threadClass < kThreadClasses ? threadClass : kExclusiveClass;
  }

  struct Queue {
    Thread* head = nullptr;
    Thread* tail = nullptr;
  };

  // A bit for each class that has threads here. Sequentially consistent, so that either the
  // shared core sees a push before it sleeps, or the pusher sees that it sleeps.
  alignas(kCacheLinePair) std::atomic<std::uint64_t> classes_{0};
  alignas(kCacheLinePair) KernelMutex mutex_;
  std::array<Queue, kThreadClasses> queues_;
};

}  // namespace weft::detail
