// A thread's record, and the word through which all waiting and waking goes.
//
// Vocabulary
//   resident  The thread has a slot on a core: it runs, may run, or has not been waiting for long.
//   parked    It waits without a slot. For a plain kernel thread: it sleeps on a futex.
//   vacant    The record and its stack stay in a free slot, ready for the next creation there.
//   bare      A free slot has only a Mailbox, because its last thread left with the stack.
//   handoff   Whoever claimed a slot asks the core to put an existing thread in it.
//
// There is no ready queue. A core polls the word of each resident thread, and resumes the thread
// when the word differs from the value that it suspended itself on. Being resumed promises
// nothing, so every wait is a loop.
//
// The waiter
//   W1. loads its word (acquire), and returns if that shows what it waits for;
//   W2. suspends itself on that value.
// Its core, to free the slot,
//   P1. swaps that value for the same with kParked (compare-and-swap, release);
//   P2. places the thread anew if that failed, since it has been woken meanwhile.
// A waker
//   K1. changes the word and clears kParked, in one compare-and-swap (acquire and release);
//   K2. places the thread if it was the one to clear kParked.
//
// P1 and K1 are ordered on one word, so exactly one side places the thread. Waking a resident
// thread is K1 alone, and the waiter only reads: one cache line crosses between the cores, once.
// It may cross twice if the waker loads the word first, because the polling core can take the line
// back before the compare-and-swap. So signal() starts from a guess at the word where it has one.
#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/set_hook.hpp>
#include <cstdint>
#include <vector>

#include "os/fork_registry.h"
#include "os/kernel_wait.h"
#include "os/machine.h"
#include "thread/context.h"
#include "weft/detail/closure.h"
#include "weft/detail/wait_queue.h"
#include "weft/thread.h"

namespace weft::detail {

class Dispatcher;

// From the low end: 8 flags, 8 bits of signal count, 8 of thread class, one more flag, and 39 bits
// of generation.
using Word = std::uint64_t;

// The record holds a thread. Only a slot's claimant writes a word without this flag.
inline constexpr Word kLive = 1;
inline constexpr Word kParked = 2;
// Flips each time that the thread is taken off a WaitQueue.
inline constexpr Word kWoken = 4;
// A descriptor that the thread watches has become ready. The thread clears it.
inline constexpr Word kReady = 8;
// Thread::joiners may hold threads.
inline constexpr Word kJoined = 16;
// The record stands for a plain kernel thread.
inline constexpr Word kKernel = 32;
inline constexpr Word kBare = 64;
inline constexpr Word kHandoff = 128;

inline constexpr Word kOneSignal = Word{1} << 8;
inline constexpr Word kSignals = 0xff * kOneSignal;
inline constexpr int kClassShift = 16;
// A stop was requested of the token that the thread waits with. The thread clears it.
inline constexpr Word kStopped = Word{1} << 24;
inline constexpr int kGenerationShift = 25;

// Equals no real word, so a thread suspended on it is always runnable.
inline constexpr Word kRunnable = ~Word{0};

constexpr ThreadClass classOf(Word word) { return static_cast<int>(word >> kClassShift & 0xff); }
constexpr std::uint64_t generationOf(Word word) { return word >> kGenerationShift; }

// The word of a new thread in a record whose word was `vacant`, and of the record after it ends.
constexpr Word liveWord(Word vacant, ThreadClass threadClass) {
  return vacant | kLive | static_cast<Word>(threadClass) << kClassShift;
}
constexpr Word vacantWord(Word live) { return (generationOf(live) + 1) << kGenerationShift; }

// The line that a core polls. It holds all that a new thread needs, so creation moves only this.
struct alignas(kCacheLine) Mailbox {
  std::atomic<Word> word{0};
  // Written by the slot's claimant before it publishes `word` (release).
  union {
    Entry entry = nullptr;
    // With kHandoff: the thread to put in the slot, or null to give the claim up.
    Thread* handoff;
    // With kParked, unless kKernel: the core that the thread last ran on. That core writes it
    // before step P1, and whoever clears kParked finds it in the line that it has just fetched.
    Dispatcher* home;
  };
  alignas(kClosureAlignment) std::byte closure[kClosureBytes];
};
static_assert(sizeof(Mailbox) == kCacheLine);

// A value of a ThreadLocal.
struct Local {
  std::uint64_t key;
  void* value;
  void (*destroy)(void*);
};

// Finds a Local by its key, for a thread that has many. See locals.cc.
struct LocalIndex;

// Ends with a zero byte.
using ThreadName = std::array<char, 32>;

// The record of one thread: a user thread, an adopted one, or a plain kernel thread that has used
// Weft. The thread owns it while it lives, and then its slot, the ThreadPool or the free list does.
// The comments on the groups of fields say who may touch them.
//
// Records are reused but never freed, so a stale pointer always leads to some record, and the
// generation in its word tells whether that is still the same thread.
struct alignas(kCacheLinePair) Thread : Mailbox {
  // Rarely written, because it is fetched together with the mailbox.
  Stack stack;
  // The value of processEpoch when the record was taken.
  unsigned epoch = 0;
  // Tells the records of a process apart in reports, traces and debuggers. It counts from 1.
  std::uint32_t serial = 0;
  // A ThreadName. Atomic because a stall report reads it while the thread runs.
  std::array<std::atomic<char>, sizeof(ThreadName)> name{};
  // The record that was made before it.
  Thread* olderRecord = nullptr;

  // The thread's own, and its core's while it is suspended.
  alignas(kCacheLinePair) Context context;
  // That of the core that last resumed it. Null for a plain kernel thread, for an adopted thread on
  // its own kernel thread, and until the first turn on a stack from the ThreadPool.
  Dispatcher* dispatcher = nullptr;
  // The signal count that block() last consumed.
  Word seenSignals = 0;
  // Set only for an adopted thread, which brings its own thread-local storage.
  void* threadPointer = nullptr;
  // It was put in the TimerQueue when it was parked, and may still be there.
  bool timerArmed = false;
  // The descriptor that it waits for, or -1. Any thread may read it, as debuggers do.
  std::atomic<int> awaitedFd{-1};
  // When it became runnable, if its scheduling delay is being sampled.
  Time placedAt = kNever;
  // For an adopted thread: when a core first found its descriptor ready. That core writes it.
  std::atomic<Time> readyAt{kNever};
  // Oldest first. The index is null while they are few. locals.cc makes and deletes it.
  std::vector<Local> locals;
  LocalIndex* localIndex = nullptr;

  // Links of the WaitQueue that it is in, under that queue's lock.
  Thread* previousWaiter = nullptr;
  Thread* nextWaiter = nullptr;
  // Link for the waker that took it off that queue. A deadline or a signal may run it meanwhile.
  Thread* nextWoken = nullptr;
  // Link for whoever has it to itself: the backlog or the free list.
  Thread* next = nullptr;

  // Under the TimerQueue's lock.
  boost::intrusive::set_member_hook<> timerHook;
  Time timerDeadline;

  WaitQueue joiners;
};

// Step P1. False if the thread has been woken.
inline bool tryPark(Thread& thread, Word suspendedOn) {
  return thread.word.compare_exchange_strong(suspendedOn, suspendedOn | kParked,
                                             std::memory_order_release, std::memory_order_relaxed);
}

// Lets the runtime see inside a ThreadId, whose fields are private to applications.
struct ThreadIdAccess {
  static ThreadId make(Thread* thread, std::uint64_t generation) {
    ThreadId id;
    id.thread_ = thread;
    id.generation_ = generation;
    return id;
  }
  static Thread* thread(ThreadId id) { return id.thread_; }
  static std::uint64_t generation(ThreadId id) { return id.generation_; }
};

// Every record that was ever made, linked through Thread::olderRecord, for debuggers. It takes no
// lock, so the list is whole at every instruction, and in a forked child.
inline std::atomic<Thread*> newestRecord{nullptr};

// A record with a vacant word and no stack. Throws std::bad_alloc.
Thread& takeRecord();
void returnRecord(Thread& thread) noexcept;

ThreadName nameOf(const Thread& thread) noexcept;

// A description of a thread for reports, in printable ASCII. It allocates nothing.
std::array<char, 160> describeThread(const ThreadName& name, std::uint32_t serial) noexcept;
inline std::array<char, 160> describeThread(const Thread& thread) noexcept {
  return describeThread(nameOf(thread), thread.serial);
}

}  // namespace weft::detail
