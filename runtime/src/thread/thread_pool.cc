#include "thread/thread_pool.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

namespace weft::detail {

ThreadPool::~ThreadPool() {
  for (Thread* thread : spare_) returnRecord(*thread);
}

Thread* ThreadPool::take(void (*entry)(Context::Transfer), bool isFirstWaiter) noexcept {
  if (hasWaiters() && !isFirstWaiter) return nullptr;
  try {
    Thread* const thread = takeSpareOrNew();
    if (thread != nullptr) thread->context.prepare(thread->stack, entry);
    return thread;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

Thread* ThreadPool::takeSpareOrNew() {
  const std::lock_guard lock(mutex_);
  if (!spare_.empty()) {
    Thread* const thread = spare_.back();
    spare_.pop_back();
    for (std::size_t* count : {&trimmed_, &fewest_, &unused_}) {
      *count = std::min(*count, spare_.size());
    }
    return thread;
  }
  if (spare_.capacity() == stacks_) spare_.reserve(2 * stacks_ + 1);
  const auto stack = arena_.allocate();
  if (!stack) return nullptr;
  Thread& thread = takeRecord();
  thread.stack = *stack;
  ++stacks_;
  return &thread;
}

bool ThreadPool::hasMadeStacks() {
  const std::lock_guard lock(mutex_);
  return stacks_ != 0;
}

std::string ThreadPool::whyEmpty() {
  const std::lock_guard lock(mutex_);
  const std::string refusal = arena_.refusal();
  return refusal.empty() ? "the heap has no room for a thread's record" : refusal;
}

void ThreadPool::give(Thread& thread) noexcept {
  thread.context.discard();
  thread.dispatcher = nullptr;
  const std::lock_guard lock(mutex_);
  spare_.push_back(&thread);
}

bool ThreadPool::trim(Time now) {
  // About a millisecond of system calls.
  constexpr int kStacksPerCall = 512;
  for (int done = 0;; ++done) {
    const std::lock_guard lock(mutex_);
    if (now >= nextSecond_) {
      nextSecond_ = now + std::chrono::seconds(1);
      unused_ = std::exchange(fewest_, spare_.size());
    }
    if (trimmed_ >= unused_ || done == kStacksPerCall) return trimmed_ < spare_.size();
    StackArena::discardContents(spare_[trimmed_++]->stack);
  }
}

}  // namespace weft::detail
