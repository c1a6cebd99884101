// The memory that the daemon shares with its guard process: which threads are protected, and how.
//
// Both processes change the priority of these threads, and neither may raise one whose protection
// has ended. So each entry's `state` is also a lock:
//
//   The daemon begins:  1. kFree -> kDaemon   2. fill in, raise the thread   3. -> kActive
//   The daemon ends:    1. kActive -> kDaemon 2. lower the thread            3. -> kFree
//   The guard acts:     1. kActive -> kGuard  2. raise or lower the thread   3. -> kActive
//
// The guard never waits: it skips an entry that it cannot lock. The daemon waits for the guard, and
// kills it if that takes too long. When one process finds that the other has died or hangs, it
// lowers threads without the lock, which is always safe. All accesses are seq_cst.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "daemon/decide/clock.h"
#include "daemon/os/thread_priority.h"
#include "support/cpu_list.h"

namespace weft::arbiter {

// One protected thread. An entry of all zero bytes is free.
struct ProtectedThread {
  enum class State { kFree, kDaemon, kActive, kGuard };
  // A `priority` for a thread that has a real-time policy of its own, and is only measured.
  static constexpr int kUntouched = -1;

  // False (with errno set) if the kernel refuses.
  bool raise();
  void lower();

  std::atomic<State> state;

  // The daemon writes these. They keep their values when the entry becomes free.
  std::atomic<pid_t> pid;
  std::atomic<pid_t> tid;
  std::atomic<int> priority;
  std::atomic<OrdinaryPolicy> earlier;
  std::atomic<bool> lent;
  // Goes up each time that the entry is used for another thread than before.
  std::atomic<std::uint32_t> occupant;
  // Goes up each time that the entry is used.
  std::atomic<std::uint32_t> uses;

  // Whether the thread was last raised or lowered.
  std::atomic<bool> raised;
  // The guard's findings, which the daemon clears when it begins: that the holder of a lent core is
  // busy, and the errno with which the kernel refused to raise the thread.
  std::atomic<bool> busy;
  std::atomic<int> refusal;
};
static_assert(std::atomic<OrdinaryPolicy>::is_always_lock_free, "a lock would not be shared");

// The Protector maps it, filled with zeros, before it starts the guard. Only the pages in use ever
// take memory.
struct ProtectionTable {
  // One for each of the most applications that the server admits, and one for the daemon.
  static constexpr int kMostSharedThreads = 257;

  std::span<ProtectedThread> usedHolders() { return std::span(holders).first(holdersUsed); }
  std::span<ProtectedThread> usedShared() { return std::span(shared).first(sharedUsed); }

  // Lowers every thread, without taking the locks.
  void lowerAll();

  // When the daemon last showed that it is running.
  std::atomic<TimePoint> daemonSeen;
  // The same for the guard.
  std::atomic<TimePoint> guardSeen;
  // The guard is in a long sleep, and must be woken when an entry comes into use.
  std::atomic<bool> guardDozes;

  // No entry at or beyond these indexes has ever been used.
  std::atomic<std::size_t> sharedUsed;
  std::atomic<std::size_t> holdersUsed;
  std::array<ProtectedThread, kMostSharedThreads> shared;
  // Indexed by CPU number.
  std::array<ProtectedThread, support::kCpuNumberLimit> holders;
};

}  // namespace weft::arbiter
