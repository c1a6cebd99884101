// The slow paths of SpinLock, Mutex and SharedMutex.

#include <mutex>

#include "os/machine.h"
#include "support/error.h"
#include "weft/mutex.h"
#include "weft/shared_mutex.h"
#include "weft/spin_lock.h"
#include "weft/thread.h"

namespace weft {
namespace {

// About a microsecond: longer than a typical hold on another core, and not much more than it costs
// to wait and be woken.
constexpr int kSpins = 40;

// The holder of a SpinLock may be a kernel thread that the waiter's core has preempted. A yield
// does not let that thread run, so after this many the waiter sleeps instead.
constexpr int kYields = 64;
constexpr std::chrono::microseconds kPause(50);

}  // namespace

void SpinLock::lockContended() noexcept {
  for (int round = 0;; ++round) {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (!locked_.load(std::memory_order_relaxed) && try_lock()) return;
      detail::relax();
    }
    if (round < kYields) {
      yield();
    } else {
      sleep(kPause);
    }
  }
}

bool Mutex::lockContended(Deadline deadline) noexcept {
  using Position = detail::WaitQueue::Position;
  for (bool wasWoken = false;; wasWoken = true) {
    for (int spin = 0; spin < kSpins; ++spin) {
      const std::uint32_t state = state_.load(std::memory_order_relaxed);
      if ((state & kLocked) == 0 && try_lock()) return true;
      if ((state & kWaiters) != 0) break;
      detail::relax();
    }

    queue_.lock();
    if ((state_.fetch_or(kLocked | kWaiters, std::memory_order_acquire) & kLocked) == 0) {
      queue_.unlock();
      return true;
    }
    // One that may time out cannot be promised the mutex.
    const bool overtaken = wasWoken && deadline.isNever();
    if (overtaken) ++overtaken_;
    const auto ticket =
        queue_.enqueueAndUnlock(deadline, overtaken ? Position::kFront : Position::kBack);
    if (!queue_.wait(ticket)) return false;
    if (overtaken) return true;
  }
}

void Mutex::unlockContended() noexcept {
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

// The last writer may still be in unlock(), after letting in the thread that now destroys this.
SharedMutex::~SharedMutex() { const std::lock_guard lock(writers_); }

void SharedMutex::lock() noexcept {
  writers_.lock();
  if (state_.fetch_or(kWriter, std::memory_order_acquire) != 0) lastReaderLeft_.acquire();
}

bool SharedMutex::try_lock() noexcept {
  if (!writers_.try_lock()) return false;
  std::uint64_t nobody = 0;
  if (state_.compare_exchange_strong(nobody, kWriter, std::memory_order_acquire)) return true;
  writers_.unlock();
  return false;
}

void SharedMutex::unlock() noexcept {
  std::uint64_t state = state_.load(std::memory_order_relaxed);
  std::uint64_t heldBack = 0;
  do {
    WEFT_CHECK(state % kHeldBack == 0 && state >= kWriter,
               "unlock() of a weft::SharedMutex that no writer holds");
    heldBack = (state - kWriter) / kHeldBack;
  } while (!state_.compare_exchange_weak(state, heldBack * kReader, std::memory_order_release));
  if (heldBack != 0) writerLeft_.release(heldBack);
  writers_.unlock();
}

void SharedMutex::lock_shared() noexcept {
  std::uint64_t state = state_.load(std::memory_order_relaxed);
  while (!state_.compare_exchange_weak(state, state + (state < kWriter ? kReader : kHeldBack),
                                       std::memory_order_acquire)) {
  }
  if (state >= kWriter) writerLeft_.acquire();
}

bool SharedMutex::try_lock_shared() noexcept {
  for (std::uint64_t state = state_.load(std::memory_order_relaxed); state < kWriter;) {
    if (state_.compare_exchange_weak(state, state + kReader, std::memory_order_acquire)) {
      return true;
    }
  }
  return false;
}

void SharedMutex::unlock_shared() noexcept {
  // Also acquires, so that the last reader passes on to the writer what the others released.
  const std::uint64_t state = state_.fetch_sub(kReader, std::memory_order_acq_rel);
  const std::uint64_t readers = state % kHeldBack;
  WEFT_CHECK(readers != 0, "unlock_shared() of a weft::SharedMutex that no reader holds");
  if (state >= kWriter && readers == 1) lastReaderLeft_.release();
}

}  // namespace weft
