// The slow paths of SpinLock, Mutex and SharedMutex.

#include <mutex>

#include "os/machine.h"
#include "os/stop_edges.h"
#include "sched/retry_patiently.h"
#include "support/error.h"
#include "support/sanitizer_edges.h"
#include "weft/mutex.h"
#include "weft/shared_mutex.h"
#include "weft/spin_lock.h"

namespace weft {

using support::noteAcquire;
using support::noteAcquireIf;
using support::noteRelease;

void SpinLock::lockContended() noexcept {
  detail::retryPatiently([&] { return !locked_.load(std::memory_order_relaxed) && try_lock(); });
}

bool Mutex::lockContended(Deadline deadline) noexcept { return lockContended(deadline, {}); }

bool Mutex::lockContended(Deadline deadline, const std::stop_token& stop) noexcept {
  using Position = detail::WaitQueue::Position;
  for (bool wasWoken = false;; wasWoken = true) {
    for (int spin = 0; spin < detail::kSpinsBeforeWaiting; ++spin) {
      const std::uint32_t state = state_.load(std::memory_order_relaxed);
      if ((state & kLocked) == 0 && try_lock()) return true;
      if ((state & kWaiters) != 0) break;
      detail::relax();
    }

    queue_.lock();
    if ((state_.fetch_or(kLocked | kWaiters, std::memory_order_acquire) & kLocked) == 0) {
      queue_.unlock();
      noteAcquire(&state_);
      return true;
    }
    if (wasWoken) {
      // A running thread has overtaken this one, which is now to be handed the mutex.
      ++overtaken_;
      return queue_.wait(queue_.enqueueAndUnlock(deadline, stop, Position::kFront), &overtaken_);
    }
    if (!queue_.wait(queue_.enqueueAndUnlock(deadline, stop))) return false;
  }
}

void Mutex::unlockContended() noexcept {
  noteRelease(&state_);
  queue_.lock();
  WEFT_CHECK((state_.load(std::memory_order_relaxed) & kLocked) != 0,
             "unlock() of a weft::Mutex that is not locked");
  if (overtaken_ != 0) {
    --overtaken_;
  } else {
    state_.store(queue_.size() > 1 ? kWaiters : 0, std::memory_order_release);
  }
  queue_.unlockAndWake(1);
}

// For ThreadSanitizer, a SharedMutex's writers release at `writerLeft_`, and its readers at
// `lastReaderLeft_`, as those semaphores do by themselves. Readers are then not ordered among
// each other.

// The last writer may still be in unlock(), after letting in the thread that now destroys this.
SharedMutex::~SharedMutex() { const std::lock_guard lock(writers_); }

void SharedMutex::lock() noexcept {
  writers_.lock();
  if (state_.fetch_or(kWriter, std::memory_order_acquire) != 0) lastReaderLeft_.acquire();
  noteAcquire(&lastReaderLeft_);
}

bool SharedMutex::try_lock() noexcept {
  if (!writers_.try_lock()) return false;
  std::uint64_t nobody = 0;
  if (state_.compare_exchange_strong(nobody, kWriter, std::memory_order_acquire)) {
    noteAcquire(&lastReaderLeft_);
    return true;
  }
  writers_.unlock();
  return false;
}

bool SharedMutex::try_lock_until(Deadline deadline, const std::stop_token& stop) noexcept {
  if (!writers_.try_lock_until(deadline, stop)) return false;
  if (state_.fetch_or(kWriter, std::memory_order_acquire) == 0) {
    noteAcquire(&lastReaderLeft_);
    return true;
  }
  if (lastReaderLeft_.acquire(deadline, stop)) return true;

  for (std::uint64_t state = state_.load(std::memory_order_relaxed); state % kHeldBack != 0;) {
    const std::uint64_t heldBack = (state - kWriter) / kHeldBack;
    if (state_.compare_exchange_weak(state, state % kHeldBack + heldBack * kReader,
                                     std::memory_order_acq_rel)) {
      admitReaders(heldBack);
      return false;
    }
  }
  // It is too late to give up: the last reader has left, and is about to say so.
  return lastReaderLeft_.acquire();
}

// A writer's last step, after it has counted the readers that it held back as inside.
void SharedMutex::admitReaders(std::uint64_t heldBack) noexcept {
  if (heldBack != 0) writerLeft_.release(heldBack);
  writers_.unlock();
}

void SharedMutex::unlock() noexcept {
  noteRelease(&writerLeft_);
  std::uint64_t state = state_.load(std::memory_order_relaxed);
  std::uint64_t heldBack = 0;
  do {
    WEFT_CHECK(state % kHeldBack == 0 && state >= kWriter,
               "unlock() of a weft::SharedMutex that no writer holds");
    heldBack = (state - kWriter) / kHeldBack;
  } while (!state_.compare_exchange_weak(state, heldBack * kReader, std::memory_order_release));
  admitReaders(heldBack);
}

void SharedMutex::lock_shared() noexcept { try_lock_shared_until({}); }

bool SharedMutex::try_lock_shared_until(Deadline deadline, const std::stop_token& stop) noexcept {
  if (detail::isStopped(stop)) return false;
  std::uint64_t state = state_.load(std::memory_order_relaxed);
  while (!state_.compare_exchange_weak(state, state + (state < kWriter ? kReader : kHeldBack),
                                       std::memory_order_acquire)) {
  }
  if (noteAcquireIf(state < kWriter, &writerLeft_) || writerLeft_.acquire(deadline, stop))
    return true;

  // For each reader that waits, there is either a kHeldBack in the state or a permit, which a
  // writer may still be about to release. Neither belongs to a particular reader. So the caller has
  // to take away one or the other, and is inside if it was a permit.
  bool isInside = false;
  detail::retryPatiently([&] {
    isInside = writerLeft_.tryAcquire();
    if (isInside) return true;
    state = state_.load(std::memory_order_relaxed);
    return state >= kWriter + kHeldBack &&
           state_.compare_exchange_weak(state, state - kHeldBack, std::memory_order_relaxed);
  });
  return isInside;
}

bool SharedMutex::try_lock_shared() noexcept {
  for (std::uint64_t state = state_.load(std::memory_order_relaxed); state < kWriter;) {
    if (state_.compare_exchange_weak(state, state + kReader, std::memory_order_acquire)) {
      noteAcquire(&writerLeft_);
      return true;
    }
  }
  return false;
}

void SharedMutex::unlock_shared() noexcept {
  noteRelease(&lastReaderLeft_);
  // Also acquires, so that the last reader passes on to the writer what the others released.
  const std::uint64_t state = state_.fetch_sub(kReader, std::memory_order_acq_rel);
  const std::uint64_t readers = state % kHeldBack;
  WEFT_CHECK(readers != 0, "unlock_shared() of a weft::SharedMutex that no reader holds");
  if (state >= kWriter && readers == 1) lastReaderLeft_.release();
}

}  // namespace weft
