#include "weft/thread.h"

#include <algorithm>
#include <stdexcept>

#include "os/sanitizer_gates.h"
#include "os/stop_edges.h"
#include "sched/creation_waits.h"
#include "sched/run_ref.h"
#include "sched/sanitized_threads.h"
#include "sched/waiting.h"

namespace weft {

using detail::Dispatcher;
using detail::Thread;
using detail::ThreadIdAccess;
using detail::Word;

namespace detail {
namespace {

// The last thread that a kernel thread signalled, and the word that it left there. Until something
// else changes that word, the next signal to the thread need not load it.
struct LastSignal {
  Thread* thread = nullptr;
  Word word = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local LastSignal lastSignal;

[[gnu::noinline]] ThreadId createExclusive(const Closure& closure) {
  const RunRef run;
  run.require();
  return RunPart<CreationWaits>::get().tryCreateExclusive(closure);
}

[[gnu::noinline]] ThreadId waitToCreate(ThreadClass threadClass, const Closure& given,
                                        Deadline deadline, const std::stop_token& stop) {
  const RunRef run;
  run.require();
  const Closure closure = sanitized(given);
  CreationWaits& waits = RunPart<CreationWaits>::get();
  return threadClass == kExclusiveClass ? waits.createExclusive(closure, deadline, stop)
                                        : waits.create(threadClass, closure, deadline, stop);
}

[[gnu::always_inline]] inline ThreadId createOrdinary(ThreadClass threadClass,
                                                      const Closure& closure) {
  const RunRef run;
  return run.require().create(run.dispatcher(), threadClass, closure);
}

[[gnu::noinline]] ThreadId createRare(ThreadClass threadClass, const Closure& given) {
  if (threadClass < 0 || threadClass >= kThreadClasses) {
    throw std::out_of_range("a Weft thread class must be from 0 to 63");
  }
  const Closure closure = sanitized(given);
  return threadClass == kExclusiveClass ? createExclusive(closure)
                                        : createOrdinary(threadClass, closure);
}

}  // namespace

ThreadId create(ThreadClass threadClass, const Closure& closure) {
  if (static_cast<unsigned>(threadClass) >= sanitizerGates.firstRareClass) [[unlikely]] {
    return createRare(threadClass, closure);
  }
  return createOrdinary(threadClass, closure);
}

ThreadId createOrWait(ThreadClass threadClass, const Closure& closure, Deadline deadline) {
  return createOrWait(threadClass, closure, deadline, {});
}

ThreadId createOrWait(ThreadClass threadClass, const Closure& closure, Deadline deadline,
                      const std::stop_token& stop) {
  if (isStopped(stop)) return {};
  if (threadClass != kExclusiveClass) {
    if (const ThreadId thread = create(threadClass, closure)) return thread;
  }
  return waitToCreate(threadClass, closure, deadline, stop);
}

}  // namespace detail

namespace {

[[gnu::always_inline]] inline bool awaitEnd(ThreadId id, Deadline deadline,
                                            const std::stop_token& stop) {
  if (!id) return true;
  Thread& thread = *ThreadIdAccess::thread(id);
  const auto hasEnded = [&](Word word) {
    return detail::generationOf(word) != ThreadIdAccess::generation(id);
  };
  Word word = thread.word.load(std::memory_order_acquire);
  if (support::noteAcquireIf(hasEnded(word), &thread.joiners)) return true;
  if (&thread == &detail::recordOfCaller()) throw std::logic_error("a thread cannot join itself");
  if (thread.epoch != detail::processEpoch.load(std::memory_order_relaxed)) {
    throw std::logic_error("cannot join a thread that stayed in the parent process at fork()");
  }

  // Once kJoined is set, the thread takes this lock as it ends, and so finds the caller queued.
  thread.joiners.lock();
  while (
      !thread.word.compare_exchange_weak(word, word | detail::kJoined, std::memory_order_acq_rel)) {
    if (hasEnded(word)) {
      thread.joiners.unlock();
      support::noteAcquire(&thread.joiners);
      return true;
    }
  }
  const bool isOver = thread.joiners.wait(thread.joiners.enqueueAndUnlock(deadline, stop));
  return support::noteAcquireIf(isOver, &thread.joiners);
}

// A signal raises a count in the word, and block() consumes it by remembering the count. If it
// cleared a flag instead, it would have to own the line, which costs a second cache miss.
//
// `stop` is one token, or none.
[[gnu::always_inline]] inline bool awaitSignal(Deadline deadline, const auto&... stop) {
  Thread& self = detail::recordOfCaller();
  const auto word = detail::waitUntil(self, deadline.time(), stop..., [&](Word current) {
    return (current & detail::kSignals) != self.seenSignals;
  });
  if (!word) return false;
  self.seenSignals = *word & detail::kSignals;
  // The count stops at its maximum. Resetting it halfway keeps that from ever being the one seen.
  static_assert(detail::SanitizerGates().mostOrdinarySignals == detail::kSignals / 2);
  if (self.seenSignals > detail::sanitizerGates.mostOrdinarySignals) [[unlikely]] {
    self.word.fetch_and(~detail::kSignals, std::memory_order_acquire);
    self.seenSignals = 0;
    support::noteAcquire(&self.seenSignals);
  }
  return true;
}

[[gnu::always_inline]] inline void raiseSignalCount(ThreadId id) {
  Thread& thread = *ThreadIdAccess::thread(id);
  const auto isAlive = [&](Word word) {
    return detail::generationOf(word) == ThreadIdAccess::generation(id);
  };
  detail::LastSignal& last = detail::lastSignal;
  Word word = last.word;
  if (last.thread != &thread || !isAlive(word)) {
    last.thread = &thread;
    word = detail::loadForWaking(thread);
  }
  Word signalled = 0;
  do {
    if (!isAlive(word)) return;
    signalled = word & ~detail::kParked;
    if ((word & detail::kSignals) != detail::kSignals) [[likely]] {
      signalled += detail::kOneSignal;
    }
  } while (!thread.word.compare_exchange_weak(word, signalled, std::memory_order_acq_rel,
                                              std::memory_order_relaxed));  // K1
  last.word = signalled;
  if ((word & detail::kParked) != 0) [[unlikely]] {
    detail::unpark(thread, word);
  }
}

[[gnu::noinline]] void signalRare(ThreadId id) noexcept {
  if (!id) return;
  support::noteRelease(&ThreadIdAccess::thread(id)->seenSignals);
  raiseSignalCount(id);
}

}  // namespace

bool join(ThreadId id, Deadline deadline) { return awaitEnd(id, deadline, {}); }

bool join(ThreadId id, Deadline deadline, const std::stop_token& stop) {
  return awaitEnd(id, deadline, stop);
}

ThreadId thisThread() {
  Thread& self = detail::recordOfCaller();
  return ThreadIdAccess::make(&self,
                              detail::generationOf(self.word.load(std::memory_order_relaxed)));
}

void yield() noexcept {
  if (Dispatcher* core = Dispatcher::current()) [[likely]] {
    core->yield();
  } else {
    detail::yieldKernelThread();
  }
}

bool block(Deadline deadline) noexcept { return awaitSignal(deadline); }

bool block(Deadline deadline, const std::stop_token& stop) noexcept {
  return !detail::isStopped(stop) && awaitSignal(deadline, stop);
}

[[gnu::hot]] void signal(ThreadId id) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(ThreadIdAccess::thread(id));
  if (address <= detail::sanitizerGates.lastRareRecord) [[unlikely]] {
    return signalRare(id);
  }
  raiseSignalCount(id);
}

void sleep(Deadline deadline) noexcept {
  // A loop of sleeps too short to wait for must still let others run.
  if (deadline.hasPassed()) return yield();
  detail::waitUntil(detail::recordOfCaller(), deadline.time(), [](Word) { return false; });
}

bool sleep(Deadline deadline, const std::stop_token& stop) noexcept {
  if (deadline.hasPassed()) {
    yield();
  } else {
    detail::waitUntil(detail::recordOfCaller(), deadline.time(), stop, [](Word) { return false; });
  }
  return !detail::isStopped(stop);
}

void setThreadName(std::string_view name) noexcept {
  Dispatcher* const core = Dispatcher::current();
  auto& stored = detail::recordOfCaller(core).name;
  for (std::size_t index = 0; index + 1 < stored.size(); ++index) {
    stored[index].store(index < name.size() ? name[index] : '\0', std::memory_order_relaxed);
  }
  if (core != nullptr) core->owner().noteNewName(core->running());
}

}  // namespace weft
