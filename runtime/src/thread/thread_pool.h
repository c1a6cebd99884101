#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include "os/kernel_wait.h"
#include "thread/stack_arena.h"
#include "thread/thread_record.h"

namespace weft::detail {

// Keeps the records with stacks that are in no slot and hold no thread, and makes more. The Runtime
// owns it, and any thread may call it. Most creations never come here, because a slot keeps the
// stack of its last thread.
class alignas(kCacheLinePair) ThreadPool {
 public:
  explicit ThreadPool(std::size_t stackSize) : arena_(stackSize) {}
  ~ThreadPool();

  // A vacant record whose context starts at `entry`; null if memory has run out. While
  // threads wait for a stack, it is also null for all callers but the first of those.
  Thread* take(void (*entry)(Context::Transfer), bool isFirstWaiter = false) noexcept;

  // Counts the threads that wait for a stack.
  void addWaiters(int change) { waiters_.fetch_add(change, std::memory_order_relaxed); }
  bool hasWaiters() const { return waiters_.load(std::memory_order_relaxed) != 0; }

  // Whether any stack has been made. Without one, no thread can give one back.
  bool hasMadeStacks();
  // Why memory has run out, and the remedy.
  std::string whyEmpty();

  // `thread` must be vacant, and nothing may be running on its stack.
  void give(Thread& thread) noexcept;

  // Frees the memory of some stacks that have been spare for a second or more. Returns whether a
  // later call may free more.
  bool trim(Time now);

 private:
  Thread* takeSpareOrNew();

  // Every core reads this at each review, so it is kept apart from all that changes.
  std::atomic<int> waiters_{0};
  alignas(kCacheLinePair) KernelMutex mutex_;
  StackArena arena_;
  // Last in, first out. The first `trimmed_` have no memory behind their stacks. Its capacity
  // covers every stack, so that give() allocates nothing.
  std::vector<Thread*> spare_;
  std::size_t stacks_ = 0;
  std::size_t trimmed_ = 0;
  // The fewest spares that there were at any moment of this second, and at any moment of this
  // second and the one before. The first `unused_` spares have not been needed for that long.
  std::size_t fewest_ = 0;
  std::size_t unused_ = 0;
  Time nextSecond_;
};

}  // namespace weft::detail
