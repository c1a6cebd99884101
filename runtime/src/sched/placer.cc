#include "sched/placer.h"

#include <algorithm>

#include "support/error.h"

namespace weft::detail {
namespace {

// See CoreChooser::localPlacements. An idle core is noticed within this many creations.
constexpr int kLocalPlacements = 16;

[[gnu::tls_model("initial-exec")]] thread_local CoreChooser outsideChooser;

[[gnu::noinline]] CoreChooser& chooserOfPlainThread() {
  asm volatile("");
  if (outsideChooser.random == 0) {
    outsideChooser.random = reinterpret_cast<std::uintptr_t>(&outsideChooser);
  }
  return outsideChooser;
}

// Starts a thread in a vacant record, whose word is `vacant`.
ThreadId fill(Thread& thread, Word vacant, ThreadClass threadClass, const Closure& closure) {
  closure.moveTo(thread.closure, closure.source);
  thread.entry = closure.entry;
  thread.word.store(liveWord(vacant, threadClass), std::memory_order_release);
  return ThreadIdAccess::make(&thread, generationOf(vacant));
}

}  // namespace

Placer::Placer(const CoreTable& cores, CorePolicy& policy, ThreadPool& pool)
    : classes_(policy, cores.maxCores()),
      listable_(cores.all().first(cores.maxCores() + 1)),
      cores_(cores),
      pool_(pool) {}

// One comparison guards against a policy's mistakes. The background core fails it too, on purpose:
// no policy may list that one.
inline Dispatcher& Placer::listed(const CoreList& list, std::size_t index) const {
  const CoreId id = list[index];
  if (static_cast<std::size_t>(id) < listable_.size()) [[likely]] {
    return *listable_[id];
  }
  WEFT_CHECK(&list == &classes_.backgroundCores(),
             "the core policy listed a core that does not exist");
  return *cores_.all().back();
}

inline Placer::Claim Placer::tryClaim(Dispatcher& core) {
  const MaskAndCount before = core.slots().claim();
  return {before.hasRoom() ? &core : nullptr, before};
}

[[gnu::always_inline]] inline Dispatcher& Placer::chooseCore(Dispatcher* local,
                                                             const CoreList& list) {
  const std::size_t size = list.size();
  CoreChooser& chooser = local != nullptr ? local->chooser() : chooserOfPlainThread();
  chooser.expected = nullptr;
  if (size == 0) return sharedCore();
  if (chooser.localPlacements > 0) {
    --chooser.localPlacements;
    if (chooser.localIndex < size && list[chooser.localIndex] == local->id() &&
        local->slots().state().load() <= chooser.localLoad) {
      return *local;
    }
    chooser.localPlacements = 0;
  }

  const auto [firstIndex, secondIndex] = chooser.pickTwo(size);
  Dispatcher* first = &listed(list, firstIndex);
  Dispatcher* second = &listed(list, secondIndex);
  if (second == local) std::swap(first, second);
  second->slots().prefetchState();
  first->slots().prefetchState();

  const int firstLoad = first->slots().state().load();
  const int secondLoad = second->slots().state().load();
  Dispatcher* const chosen = secondLoad < firstLoad ? second : first;
  if (local != nullptr && chosen != local && std::min(firstLoad, secondLoad) == 0) {
    const auto [next, otherwise] = CoreChooser(chooser).pickTwo(size);
    chooser.expected = &listed(list, list[next] != local->id() ? next : otherwise);
  }
  if (chosen == local && size > 1 && secondLoad != 0) {
    chooser.localPlacements = kLocalPlacements;
    chooser.localLoad = firstLoad;
    chooser.localIndex = list[firstIndex] == local->id() ? firstIndex : secondIndex;
  }
  return *chosen;
}

[[gnu::always_inline]] inline Placer::Claim Placer::claim(Dispatcher* local,
                                                          ThreadClass threadClass) {
  if (Dispatcher* const expected = local != nullptr ? local->chooser().expected : nullptr) {
    expected->slots().prefetchState();
    prefetchForWrite(&expected->slots().mailbox(0));
  }
  const Claim claim = tryClaim(chooseCore(local, classes_.coresOf(threadClass)));
  return claim.core != nullptr ? claim : claimAnywhere(threadClass);
}

// The chosen core was full or has left.
Placer::Claim Placer::claimAnywhere(ThreadClass threadClass) {
  const CoreList& list = classes_.coresOf(threadClass);
  bool anyOpen = false;
  for (std::size_t index = 0, size = list.size(); index < size; ++index) {
    const Claim claim = tryClaim(listed(list, index));
    if (claim.core != nullptr) return claim;
    anyOpen = anyOpen || !claim.before.isClosed();
  }
  return anyOpen ? Claim{} : tryClaim(sharedCore());
}

// Whether claimAnywhere() would succeed.
bool Placer::hasRoom(ThreadClass threadClass) {
  const CoreList& list = classes_.coresOf(threadClass);
  bool anyOpen = false;
  for (std::size_t index = 0, size = list.size(); index < size; ++index) {
    const MaskAndCount state = listed(list, index).slots().state();
    if (state.hasRoom()) return true;
    anyOpen = anyOpen || !state.isClosed();
  }
  return !anyOpen && sharedCore().slots().state().hasRoom();
}

inline Placer::Claim Placer::claimIfDiverted(const Thread& thread) {
  if (!diverts_.load(std::memory_order_relaxed) || thread.threadPointer == nullptr) [[likely]] {
    return {};
  }
  return tryClaim(cores_[kBackgroundCore]);
}

[[gnu::hot]] void Placer::handOff(const Claim& claim, Thread* thread) {
  claim.core->slots().handOff(claim.before.lowestFreeSlot(), thread);
  if (claim.before.isAsleep()) claim.core->owner().interruptSleep();
}

// A handoff that also starts to move the lines that the thread will need first.
[[gnu::always_inline]] inline void Placer::deliver(const Claim& claim, Thread& thread,
                                                   const Dispatcher* local) {
  // One poll for I/O wakes many threads whose stacks have left the cache. Fetching each stack now
  // lets those cache misses overlap.
  if (claim.core == local) thread.context.prefetchStack();
  handOff(claim, &thread);
  if (claim.core != local) moveToSharedCache(&thread.word);
}

ThreadId Placer::create(Dispatcher* local, ThreadClass threadClass,
                        const Closure& closure) noexcept {
  // Threads in the backlog have been waiting for a slot, so a new thread must not take one first.
  if (slotlessOf(threadClass).backlog.holds(threadClass)) return {};
  const Claim claim = this->claim(local, threadClass);
  if (claim.core == nullptr) return {};

  Mailbox& mailbox = claim.core->slots().mailbox(claim.before.lowestFreeSlot());
  prefetchForWrite(&mailbox);
  const Word word = mailbox.word.load(std::memory_order_relaxed);
  // A sampled thread needs a handoff, which is where its delay is measured.
  const Time stamp = latencyWatch_.stamp(threadClass);
  const bool fresh = (word & kBare) != 0 || stamp != kNever;
  Thread* const thread =
      fresh ? pool_.take(&Dispatcher::threadMain) : static_cast<Thread*>(&mailbox);
  if (thread == nullptr) [[unlikely]] {
    handOff(claim, nullptr);
    return {};
  }

  if (local != nullptr) {
    local->meter().created.add();
  } else {
    countOutsideCreation();
  }
  if (fresh) [[unlikely]] {
    thread->placedAt = stamp;
    const ThreadId id = fill(*thread, thread->word.load(), threadClass, closure);
    handOff(claim, thread);
    return id;
  }
  const ThreadId id = fill(*thread, word, threadClass, closure);
  if (claim.before.isAsleep()) claim.core->owner().interruptSleep();
  return id;
}

bool Placer::awaitTurn(ThreadClass threadClass, Deadline deadline,
                       const std::stop_token& stop) noexcept {
  SlotlessThreads& slotless = slotlessOf(threadClass);
  return slotless.backlog.awaitTurn(threadClass, deadline, stop, [&] {
    announceBacklog(threadClass);
    // The cores may have emptied and gone to sleep since the caller found them full.
    if (hasRoom(threadClass)) drainBacklog(slotless);
  });
}

ThreadId Placer::createIn(Thread& record, ThreadClass threadClass,
                          const Closure& closure) noexcept {
  if (Dispatcher* const local = Dispatcher::current()) {
    local->meter().created.add();
  } else {
    countOutsideCreation();
  }
  const ThreadId id = fill(record, record.word.load(), threadClass, closure);
  place(record);
  return id;
}

void Placer::place(Thread& thread, Dispatcher* preferred) noexcept {
  const ThreadClass threadClass = classOf(thread.word.load(std::memory_order_relaxed));
  // The core that last ran the thread has this line of the record, so it is left alone if possible.
  if (const Time stamp = latencyWatch_.stamp(threadClass); stamp != kNever) {
    thread.placedAt = std::min(thread.placedAt, stamp);
  }
  Claim claim = claimIfDiverted(thread);
  if (claim.core == nullptr && preferred != nullptr &&
      classes_.coresOf(threadClass).contains(preferred->id())) {
    claim = tryClaim(*preferred);
  }
  if (claim.core == nullptr && !slotlessOf(threadClass).backlog.holds(threadClass)) {
    claim = this->claim(Dispatcher::current(), threadClass);
  }
  if (claim.core != nullptr) return deliver(claim, thread, Dispatcher::current());

  slotlessOf(threadClass).backlog.push(thread, threadClass);
  announceBacklog(threadClass);
}

// Serving cores look at the backlog by themselves.
void Placer::announceBacklog(ThreadClass threadClass) {
  Dispatcher& sleeper = cores_[threadClass == kBackgroundClass ? kBackgroundCore : kSharedCore];
  if (sleeper.slots().state(std::memory_order_seq_cst).isAsleep() &&
      (!sleeper.isShared() || cores_.servingCores() == 0)) {
    sleeper.owner().interruptSleep();
  }
}

// A thread that was parked has waited for long, so this code and all that it reads may have left
// the caller's cache too. That is why this path is short, and why its functions are marked hot,
// which has the linker put them on one page.
[[gnu::hot]] void Placer::placeUnparked(Dispatcher* local, Thread& thread, Word word) noexcept {
  Dispatcher* core = thread.home;
  if (local != nullptr) {
    if (local->slots().state().bits() == 0) {
      core = local;
    } else if (local->chooser().localPlacements != 0) {
      // The caller has just found the other cores busy, and a look would only disturb them.
      return place(thread);
    }
  }
  // The line arrives while the policy is being asked.
  core->slots().prefetchState();
  const ThreadClass threadClass = classOf(word);
  if (!diverts_.load(std::memory_order_relaxed) &&
      !latencyWatch_.watches(LatencySource::kSchedulingDelay) &&
      !slotlessOf(threadClass).backlog.holds(threadClass)) [[likely]] {
    const CoreList& list = classes_.coresOf(threadClass);
    if (list.contains(core->id()) && (list.size() == 1 || core->slots().state().bits() == 0)) {
      const Claim claim = tryClaim(*core);
      if (claim.core != nullptr) return deliver(claim, thread, local);
    }
  }
  place(thread);
}

void Placer::relocate(const Evicted& evicted, Dispatcher* preferred) noexcept {
  Thread& thread = *evicted.thread;
  if (evicted.suspendedOn != kRunnable) {
    thread.home = thread.dispatcher;
    if (evicted.deadline == kNever) {
      if (tryPark(thread, evicted.suspendedOn)) return;
    } else if (const ThreadClass threadClass = classOf(evicted.suspendedOn);
               slotlessOf(threadClass).timers.park(thread, evicted.suspendedOn, evicted.deadline)) {
      if (threadClass != kBackgroundClass && cores_.servingCores() == 0 &&
          Dispatcher::current() != &sharedCore()) {
        sharedCore().owner().interruptSleep();
      }
      return;
    }
  }
  place(thread, preferred);
}

void Placer::drainBacklog(SlotlessThreads& threads) noexcept {
  const auto tryPlace = [&](Thread& thread) {
    Claim claim = claimIfDiverted(thread);
    if (claim.core == nullptr) {
      claim =
          this->claim(Dispatcher::current(), classOf(thread.word.load(std::memory_order_relaxed)));
    }
    if (claim.core != nullptr) handOff(claim, &thread);
    return claim.core != nullptr;
  };
  threads.backlog.drain(tryPlace, [&](ThreadClass threadClass) { return hasRoom(threadClass); });
}

void Placer::wakeDueThreads(SlotlessThreads& threads, Time now) noexcept {
  // No more than one core has slots for, so that many deadlines at once do not keep the caller
  // from running its own threads.
  for (int woken = 0; woken < kSlots; ++woken) {
    Thread* const thread = threads.timers.takeDue(now);
    if (thread == nullptr) return;
    place(*thread);
  }
}

bool Placer::belongsOn(const Dispatcher& core, ThreadClass threadClass) {
  const CoreList& cores = classes_.coresOf(threadClass);
  return core.isShared() ? cores.size() == 0 : cores.contains(core.id());
}

std::int64_t Placer::countThreads() const {
  // Completions first: the creation of each one that is counted, and of its children, is then
  // certain to be counted too.
  std::int64_t balance = 0;
  for (Dispatcher* core : cores_.all()) balance -= core->meter().completed.read();
  for (Dispatcher* core : cores_.all()) balance += core->meter().created.read();
  return balance + outsideCreations_.load();
}

Statistics Placer::statistics(CoreId id) const {
  Dispatcher& measured = cores_[id];
  Statistics result = measured.meter().read(Clock::now());
  result.contendedCreations = measured.slots().contendedClaims();
  if (measured.isShared()) {
    result.threadsCreated += outsideCreations_.load(std::memory_order_relaxed);
  }
  if (!measured.isGrantable()) result.coreIncrements = 0;
  return result;
}

}  // namespace weft::detail
