#pragma once

#include <atomic>
#include <cstdint>

namespace weft::detail {

// Guards a core's slots, and belongs to its Dispatcher. The core's own kernel thread holds it
// except while a user thread runs, at the price of a plain store and load. Another core may seize
// it while one user thread runs on and on, at the price of a system call.
//
// The owner, to lock,
//   O1. makes `activity` even;
//   O2. loads `requests`, and waits while that shows kSeized.
// A thief, which has seen an odd `activity`,
//   T1. sets kSeized;
//   T2. calls membarrier(), which acts as a full fence in the owner too;
//   T3. holds the lock if `activity` is still the same.
// The fence falls either after O1, and T3 fails, or before O2, and the owner waits.
class DispatchLock {
 public:
  // Prepares the process for trySeize(). False if the kernel lacks membarrier().
  static bool enableSeizing();

  // Returns true if requestTick() was called since the last time.
  [[gnu::always_inline]] bool lock() {
    advance(std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return requests_.load(std::memory_order_acquire) != 0 && serveRequests();
  }

  [[gnu::always_inline]] void unlock() { advance(std::memory_order_release); }

  // Changes at each lock() and unlock(), so an odd value that stays means one long run.
  std::uint64_t activity() const { return activity_.load(std::memory_order_acquire); }
  static bool isUserCode(std::uint64_t activity) { return activity % 2 == 1; }

  // Succeeds only if the owner is still in the run that `seenActivity` belongs to.
  bool trySeize(std::uint64_t seenActivity);
  void endSeizure() { requests_.fetch_and(~kSeized, std::memory_order_release); }

  // Rides on the load that lock() makes anyway.
  void requestTick() { requests_.fetch_or(kTick, std::memory_order_relaxed); }

 private:
  friend struct DebugLayout;

  static constexpr std::uint32_t kSeized = 1;
  static constexpr std::uint32_t kTick = 2;

  void advance(std::memory_order order) {
    activity_.store(activity_.load(std::memory_order_relaxed) + 1, order);
  }
  bool serveRequests();

  std::atomic<std::uint64_t> activity_{0};
  std::atomic<std::uint32_t> requests_{0};
};

}  // namespace weft::detail
