#include "sched/creation_waits.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>

#include "sched/waiting.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A creator that has had its turn may start this many threads in all within the time below, without
// queueing again. With one a turn, starting n busy threads would take n rounds of the backlog.
constexpr int kCreationsPerTurn = kSlots;
constexpr auto kCreatorsTurn = 1ms;

// After this long without a sign that the wait will end, a creator is told.
constexpr auto kPatience = 2s;

// What is left of the turn of the last creator that had one on this kernel thread.
struct CreatorsTurn {
  ThreadId creator;
  ThreadClass threadClass = kDefaultClass;
  int creationsLeft = 0;
  Time end;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local CreatorsTurn lastTurn;

// These two are not inlined, because their caller may change kernel threads between them.
[[gnu::noinline]] void beginTurn(ThreadClass threadClass) {
  lastTurn = {thisThread(), threadClass, kCreationsPerTurn - 1, Clock::now() + kCreatorsTurn};
}

[[gnu::noinline]] bool continueTurn(ThreadClass threadClass) {
  const bool goesOn = lastTurn.creationsLeft > 0 && lastTurn.creator == thisThread() &&
                      lastTurn.threadClass == threadClass && Clock::now() < lastTurn.end;
  if (goesOn) --lastTurn.creationsLeft;
  return goesOn;
}

// Waits to be first in `line`, and then calls `attempt()` at growing intervals. Returns its first
// result that is true, or an empty one at the deadline or at a stop request.
template <typename Attempt>
auto pollInTurn(Semaphore& line, Deadline deadline, const std::stop_token& stop, Attempt attempt) {
  using Result = decltype(attempt());
  if (!line.acquire(deadline, stop)) return Result();
  const std::unique_ptr<Semaphore, void (*)(Semaphore*)> permit(
      &line, [](Semaphore* held) { held->release(); });
  for (Nanoseconds delay = 50us;; delay = std::min<Nanoseconds>(2 * delay, 10ms)) {
    if (const Result result = attempt()) return result;
    if (deadline.hasPassed() || !sleep(std::min(Clock::now() + delay, deadline.time()), stop)) {
      return Result();
    }
  }
}

[[noreturn]] void refuse(const std::string& reason) {
  throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                          "cannot create a Weft thread: " + reason);
}

bool isCallerExclusive() {
  return classOf(recordOfCaller().word.load(std::memory_order_relaxed)) >= kFirstExclusiveClass;
}

}  // namespace

CreationWaits::CreationWaits(const CoreTable& cores, Placer& placer, ThreadPool& pool,
                             ExclusiveCores& exclusive, std::function<bool()> awaitsKernel)
    : cores_(cores),
      placer_(placer),
      pool_(pool),
      exclusive_(exclusive),
      awaitsKernel_(std::move(awaitsKernel)) {}

ThreadId CreationWaits::create(ThreadClass threadClass, const Closure& closure, Deadline deadline,
                               const std::stop_token& stop) {
  if (deadline.hasPassed()) return {};
  if (!continueTurn(threadClass)) {
    // If only the cores are full, a turn for their threads is likely to make room.
    if (!placer_.slotlessOf(threadClass).backlog.holds(threadClass)) {
      yield();
      if (const ThreadId thread = placer_.create(Dispatcher::current(), threadClass, closure)) {
        return thread;
      }
    }
    if (!placer_.awaitTurn(threadClass, deadline, stop)) return {};
    beginTurn(threadClass);
  }
  Thread* const record = awaitStack(deadline, stop);
  return record != nullptr ? placer_.createIn(*record, threadClass, closure) : ThreadId();
}

ThreadId CreationWaits::tryCreateExclusive(const Closure& closure) {
  const auto ownClass = reserveUnlessAwaited();
  if (!ownClass) return {};
  awaitEmptyCore(*ownClass);
  const ThreadId thread = placer_.create(Dispatcher::current(), *ownClass, closure);
  if (!thread) exclusive_.release(*ownClass);
  return thread;
}

ThreadId CreationWaits::createExclusive(const Closure& closure, Deadline deadline,
                                        const std::stop_token& stop) {
  const auto ownClass = awaitExclusiveClass(deadline, stop);
  if (!ownClass) return {};
  Thread* record = nullptr;
  try {
    record = awaitStack(deadline, stop);
  } catch (...) {
    exclusive_.release(*ownClass);
    throw;
  }
  if (record == nullptr) {
    exclusive_.release(*ownClass);
    return {};
  }
  awaitEmptyCore(*ownClass);
  return placer_.createIn(*record, *ownClass, closure);
}

std::optional<ThreadClass> CreationWaits::reserveUnlessAwaited() {
  return exclusiveWaiters_.load() == 0 ? exclusive_.reserve() : std::nullopt;
}

std::optional<ThreadClass> CreationWaits::awaitExclusiveClass(Deadline deadline,
                                                              const std::stop_token& stop) {
  if (const auto ownClass = reserveUnlessAwaited()) return ownClass;
  const int most = placer_.classes().exclusiveClasses();
  if (deadline.isNever() && most <= (isCallerExclusive() ? 1 : 0)) {
    refuse(std::string("an exclusive thread needs a core of its own, and the process can have ") +
           (most == 0 ? "none" : "only the caller's") +
           "; raise maxCores (WEFT_MAX_CORES), or the CPUs or CPU quota of the process");
  }
  const Deadline patience = kPatience;
  exclusiveWaiters_.fetch_add(1);
  const auto awaited = pollInTurn(exclusiveLine_, deadline, stop, [&] {
    const auto ownClass = exclusive_.reserve();
    if (!ownClass && deadline.isNever() && patience.hasPassed() &&
        !hasExplainedExclusiveWait_.exchange(true)) {
      std::fputs(
          "weft: an exclusive thread cannot start until another ends, because there are as many as "
          "the process can have cores; raise maxCores (WEFT_MAX_CORES), or create fewer\n",
          stderr);
    }
    return ownClass;
  });
  exclusiveWaiters_.fetch_sub(1);
  return awaited;
}

// The thread may never yield, so it has to start on the right core, with nothing else there.
void CreationWaits::awaitEmptyCore(ThreadClass exclusiveClass) {
  const Deadline patience = 100ms;
  while (!exclusive_.prepare(exclusiveClass) && !patience.hasPassed()) sleep(50us);
}

Thread* CreationWaits::awaitStack(Deadline deadline, const std::stop_token& stop) {
  if (Thread* const record = pool_.take(&Dispatcher::threadMain)) return record;
  pool_.addWaiters(1);
  const std::unique_ptr<ThreadPool, void (*)(ThreadPool*)> waiter(
      &pool_, [](ThreadPool* pool) { pool->addWaiters(-1); });
  Deadline patience;
  return pollInTurn(stackLine_, deadline, stop, [&] {
    Thread* const record = pool_.take(&Dispatcher::threadMain, true);
    if (record != nullptr) return record;
    // A core hands over the stacks of its ended threads only while it is awake.
    for (const Dispatcher* core : cores_.all()) core->owner().interruptSleep();
    if (patience.isNever() || isAnotherThreadActive()) patience = kPatience;
    if (deadline.isNever() && (patience.hasPassed() || !pool_.hasMadeStacks()))
      refuse(pool_.whyEmpty());
    return record;
  });
}

// Whether any user thread but the caller runs, or waits for the clock or the kernel. Otherwise they
// all wait for each other or for plain kernel threads, and none may ever end.
bool CreationWaits::isAnotherThreadActive() const {
  // This looks at the threads and not at the slots, which a core claims to hand over its stacks.
  const Thread* const self = &recordOfCaller();
  for (Dispatcher* core : cores_.all()) {
    for (int slot = 0; slot < kSlots; ++slot) {
      const Mailbox& occupant = core->slots().mailbox(slot);
      if (&occupant != self && (occupant.word.load(std::memory_order_relaxed) & kLive) != 0) {
        return true;
      }
    }
  }
  const auto hasTimers = [&](ThreadClass threadClass) {
    return placer_.slotlessOf(threadClass).timers.earliest() != kNever;
  };
  return hasTimers(kDefaultClass) || hasTimers(kBackgroundClass) || awaitsKernel_();
}

}  // namespace weft::detail
