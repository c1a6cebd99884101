// Both halves of the protocol in thread_record.h, for user threads and plain kernel threads alike.
#pragma once

#include <optional>
#include <stop_token>

#include "os/stop_edges.h"
#include "sched/dispatcher.h"
#include "thread/thread_record.h"

namespace weft::detail {

// The record of a plain kernel thread, made at its first use and retired when the thread exits.
Thread& plainThreadRecord() noexcept;

// From now on, a thread that forks goes on in the child as a plain kernel thread.
void keepForkingThreads() noexcept;

// The caller's record, given Dispatcher::current().
inline Thread& recordOfCaller(Dispatcher* core) {
  return core != nullptr ? core->running() : plainThreadRecord();
}
inline Thread& recordOfCaller() { return recordOfCaller(Dispatcher::current()); }

void suspendPlainThread(Thread& self, Word seen, Time deadline) noexcept;

// Waits until `done(word)` holds for the caller's word, and returns that word; nothing at the
// deadline.
template <typename Done>
[[gnu::always_inline]] inline std::optional<Word> waitUntil(Thread& self, Time deadline,
                                                            Done done) {
  for (;;) {
    const Word word = self.word.load(std::memory_order_acquire);
    if (done(word)) return word;
    if (deadline != kNever && Clock::now() >= deadline) return std::nullopt;
    if (self.dispatcher != nullptr) {
      self.dispatcher->suspend(word, deadline);
    } else {
      suspendPlainThread(self, word, deadline);
    }
  }
}

// Step K2, for the caller that cleared kParked from `word`.
void unpark(Thread& thread, Word word) noexcept;

// The thread's word, for a caller that is about to change it.
[[gnu::always_inline]] inline Word loadForWaking(Thread& thread) {
  prefetchForWrite(&thread.word);
  return thread.word.load(std::memory_order_relaxed);
}

// Steps K1 and K2. `change` returns the new word, or nothing to leave the thread alone.
template <typename Change>
[[gnu::always_inline]] inline void wake(Thread& thread, Change change) {
  Word word = loadForWaking(thread);
  for (;;) {
    const std::optional<Word> changed = change(word);
    if (!changed) return;
    if (thread.word.compare_exchange_weak(word, *changed & ~kParked, std::memory_order_acq_rel,
                                          std::memory_order_relaxed)) {
      break;
    }
  }
  if ((word & kParked) != 0) [[unlikely]] {
    unpark(thread, word);
  }
}

// As waitUntil() above, but it also returns nothing once a stop is requested.
template <typename Done>
std::optional<Word> waitUntil(Thread& self, Time deadline, const std::stop_token& stop, Done done) {
  std::optional<Word> word;
  {
    const NotedStopCallback wakeAtStop(stop, [&self] {
      wake(self, [](Word current) { return std::optional(current | kStopped); });
    });
    word = waitUntil(self, deadline,
                     [&](Word current) { return done(current) || (current & kStopped) != 0; });
  }
  // The callback has run by now or never will, so the flag cannot land in a later wait.
  if ((self.word.load(std::memory_order_relaxed) & kStopped) != 0) {
    self.word.fetch_and(~kStopped, std::memory_order_relaxed);
  }
  return word && done(*word) ? word : std::nullopt;
}

}  // namespace weft::detail
