#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>
#include <span>

#include "io/transfer.h"
#include "os/kernel_wait.h"

namespace weft::detail {

// The sends and receives that one core's threads have asked for during the present pass. The core's
// UringBackend owns it. Only the core's kernel thread may add to it, but any thread may empty it.
//
// A thread
//   B1. adds its entry, and yields;
//   B2. is done if the entry has a result by its next turn;
//   B3. otherwise, being the first to come round again, has the whole batch made.
// So nobody has to be woken, and a thread stays runnable while its entry is here. If it has been
// moved to another core by B3, it withdraws the entry and makes its own call.
class TransferBatch {
 public:
  static constexpr int kCapacity = 64;

  // It lives on its thread's stack, and may be gone as soon as it has a result.
  struct Entry {
    static constexpr long kPending = std::numeric_limits<long>::min();

    bool isDone() const { return result.load(std::memory_order_acquire) != kPending; }
    void finish(long value) { result.store(value, std::memory_order_release); }

    Transfer transfer;
    std::atomic<long> result{kPending};
  };

  // False if the caller should make its own call: the batch is full, or turns have lately been so
  // long that the entry would probably be held up.
  bool tryAdd(Entry& entry);

  // Takes the entry out. False if it has got its result meanwhile.
  bool withdraw(Entry& entry);

  // Empties the batch. `makeCalls(entries)` must give each a result.
  template <typename MakeCalls>
  void flush(MakeCalls makeCalls) {
    const std::lock_guard lock(mutex_);
    if (size_ != 0) makeCalls(takeAll());
  }

  // Makes the calls one by one, for a core that is stalled, unless somebody is at them already.
  void rescue();

  // When the oldest entry was added, or kNever if there is none.
  Time since() const { return since_.load(std::memory_order_relaxed); }

 private:
  std::span<Entry* const> takeAll();

  // It is held while the calls are made.
  KernelMutex mutex_;
  int size_ = 0;
  std::atomic<Time> since_{kNever};
  Time pausedUntil_;
  // The number of batches so far, and up to which one a long delay causes a pause.
  std::uint64_t batches_ = 0;
  std::uint64_t waryUntil_ = 0;
  std::array<Entry*, kCapacity> entries_;
};

}  // namespace weft::detail
