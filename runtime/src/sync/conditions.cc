// ConditionVariable, Semaphore and WaitGroup: each a condition in front of a WaitQueue.

#include <algorithm>

#include "os/stop_edges.h"
#include "support/error.h"
#include "support/sanitizer_edges.h"
#include "weft/condition_variable.h"
#include "weft/semaphore.h"
#include "weft/thread.h"
#include "weft/wait_group.h"

namespace weft {

static_assert(sizeof(Mutex) + sizeof(ConditionVariable) <= 64);

bool ConditionVariable::waitUntil(std::unique_lock<Mutex>& lock, Deadline deadline) noexcept {
  return waitUntil(lock, deadline, std::stop_token());
}

bool ConditionVariable::waitUntil(std::unique_lock<Mutex>& lock, Deadline deadline,
                                  const std::stop_token& stop) noexcept {
  WEFT_CHECK(lock.owns_lock(), "a weft::ConditionVariable was waited on without its mutex");
  Mutex& mutex = *lock.mutex();
  if (deadline.hasPassed() || detail::isStopped(stop)) {
    // A loop of such waits must still let others change the condition.
    mutex.unlock();
    yield();
    mutex.lock();
    return false;
  }
  queue_.lock();
  const auto ticket = queue_.enqueueAndUnlock(deadline, stop);
  mutex.unlock();
  const bool notified = queue_.wait(ticket);
  mutex.lock();
  return notified;
}

void ConditionVariable::notify(std::size_t count) noexcept {
  // A waiter is queued before it unlocks the mutex, so whoever changed the condition sees it.
  if (queue_.size() == 0) return;
  queue_.lock();
  queue_.unlockAndWake(count);
}

bool Semaphore::tryAcquire() noexcept {
  for (std::size_t permits = permits_.load(std::memory_order_relaxed); permits != 0;) {
    if (permits_.compare_exchange_weak(permits, permits - 1, std::memory_order_acquire)) {
      support::noteAcquire(this);
      return true;
    }
  }
  return false;
}

bool Semaphore::acquire(Deadline deadline) noexcept { return acquire(deadline, {}); }

bool Semaphore::acquire(Deadline deadline, const std::stop_token& stop) noexcept {
  if (detail::isStopped(stop)) return false;
  if (tryAcquire()) return true;
  queue_.lock();
  if (!tryAcquire()) {
    return support::noteAcquireIf(queue_.wait(queue_.enqueueAndUnlock(deadline, stop)), this);
  }
  queue_.unlock();
  return true;
}

void Semaphore::release(std::size_t count) noexcept {
  support::noteRelease(this);
  queue_.lock();
  const std::size_t handedOver = std::min(count, queue_.size());
  if (count > handedOver) permits_.fetch_add(count - handedOver, std::memory_order_release);
  queue_.unlockAndWake(handedOver);
}

void WaitGroup::done() noexcept {
  support::noteRelease(this);
  for (std::size_t count = count_.load(std::memory_order_relaxed); count > 1;) {
    if (count_.compare_exchange_weak(count, count - 1, std::memory_order_release)) return;
  }
  queue_.lock();
  const std::size_t before = count_.fetch_sub(1, std::memory_order_acq_rel);
  // The last one passes on to the waiters what the others released.
  if (before == 1) support::noteAcquire(this);
  WEFT_CHECK(before != 0, "done() was called on a weft::WaitGroup more often than add()");
  queue_.unlockAndWake(before == 1 ? queue_.size() : 0);
}

bool WaitGroup::wait(Deadline deadline) noexcept { return wait(deadline, {}); }

bool WaitGroup::wait(Deadline deadline, const std::stop_token& stop) noexcept {
  if (support::noteAcquireIf(count_.load(std::memory_order_acquire) == 0, this)) return true;
  queue_.lock();
  if (count_.load(std::memory_order_acquire) != 0) {
    return queue_.wait(queue_.enqueueAndUnlock(deadline, stop));
  }
  support::noteAcquire(this);
  queue_.unlock();
  return true;
}

}  // namespace weft
