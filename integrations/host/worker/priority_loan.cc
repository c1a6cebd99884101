#include "host/worker/priority_loan.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <memory>

#include "support/futex.h"

namespace weft::host {
namespace {

using support::rawSyscall;

// FUTEX_LOCK_PI2, which older headers lack. Its deadline is on CLOCK_MONOTONIC.
constexpr long kLockPi2 = 13 | FUTEX_PRIVATE_FLAG;

// One thread's entry in the table. The table is static, so that a lender never touches the memory
// of a thread that has just ended.
struct Entry {
  // The thread's id, negated while it is on a core. 0 in a free entry.
  std::atomic<pid_t> tid{0};
  std::atomic<std::uint32_t> futex{0};
  std::atomic<bool> hasLender{false};
};
constinit std::array<Entry, 256> borrowers;

// glibc records the holder's thread id in every mutex.
pid_t holderOf(const pthread_mutex_t& mutex) {
  return __atomic_load_n(&mutex.__data.__owner, __ATOMIC_SEQ_CST);
}

bool hasRealTimePriority() {
  const long policy = rawSyscall(SYS_sched_getscheduler, 0, 0, 0) & ~SCHED_RESET_ON_FORK;
  return policy == SCHED_FIFO || policy == SCHED_RR;
}

void unlockInKernel(Entry& entry) {
  rawSyscall(SYS_futex, reinterpret_cast<long>(&entry.futex), FUTEX_UNLOCK_PI_PRIVATE, 0);
}

// Step L3. False if the kernel refuses.
bool awaitFutex(Entry& entry, std::chrono::nanoseconds duration) {
  const timespec deadline =
      support::toTimespec(std::chrono::steady_clock::now().time_since_epoch() + duration);
  const long result = rawSyscall(SYS_futex, reinterpret_cast<long>(&entry.futex), kLockPi2, 0,
                                 reinterpret_cast<long>(&deadline));
  if (result == 0) unlockInKernel(entry);
  return result == 0 || result == -ETIMEDOUT;
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local PriorityBorrower* PriorityBorrower::own_ =
    nullptr;
[[gnu::tls_model(
    "initial-exec")]] constinit thread_local PriorityBorrower* PriorityBorrower::borrowing_ =
    nullptr;

PriorityBorrower::PriorityBorrower(pid_t tid) : tid_(tid) {
  for (int index = 0; index < std::ssize(borrowers); ++index) {
    if (pid_t none = 0; !borrowers[index].tid.compare_exchange_strong(none, tid_)) continue;
    index_ = index;
    own_ = borrowing_ = this;
    return;
  }
}

PriorityBorrower::~PriorityBorrower() {
  if (index_ < 0) return;
  borrowers[index_].tid.store(0);
  own_ = borrowing_ = nullptr;
}

void PriorityBorrower::forgetOtherThreads() {
  std::construct_at(&borrowers);
  own_ = borrowing_ = nullptr;
}

void PriorityBorrower::setOnCore(bool onCore) {
  if (own_ == nullptr) return;
  borrowers[own_->index_].tid.store(onCore ? -own_->tid_ : own_->tid_);
  borrowing_ = onCore ? nullptr : own_;
}

void PriorityBorrower::unlockFutex() const {
  // glibc's unlock has only release order.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  Entry& entry = borrowers[index_];
  const auto ownId = static_cast<std::uint32_t>(tid_);
  if ((entry.futex.load() & FUTEX_TID_MASK) != ownId) return;
  // The exchange fails if the kernel has marked the futex as awaited.
  if (std::uint32_t expected = ownId; !entry.futex.compare_exchange_strong(expected, 0)) {
    unlockInKernel(entry);
  }
}

bool lendPriority(const pthread_mutex_t& mutex, std::chrono::nanoseconds duration) {
  const pid_t holder = holderOf(mutex);
  if (holder <= 0) return false;
  const auto entry =
      std::ranges::find_if(borrowers, [&](const Entry& other) { return other.tid == holder; });
  if (entry == borrowers.end() || !hasRealTimePriority() || entry->hasLender.exchange(true)) {
    return false;
  }
  entry->futex.store(static_cast<std::uint32_t>(holder));
  const bool waited = holderOf(mutex) != holder || awaitFutex(*entry, duration);
  entry->hasLender.store(false);
  return waited;
}

}  // namespace weft::host
