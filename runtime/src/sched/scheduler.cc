#include "sched/scheduler.h"

#include <mutex>

#include "support/error.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// See CoreChooser::localPlacements. An idle core is noticed within this many creations.
constexpr int kLocalPlacements = 16;

// A run that spans two looks this far apart counts as a stall. It is a little under the interval
// of reviews, from which the looks are made.
constexpr auto kRescueInterval = 400us;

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

Scheduler::Scheduler(CorePolicy& policy, int maxCores, const Config& config,
                     BlockingCalls& blockingCalls)
    : classes_(policy, maxCores),
      blockingCalls_(blockingCalls),
      canSeize_(DispatchLock::enableSeizing()),
      allowsIoUring_(config.ioUring),
      pool_(config.stackSize),
      seenActivity_(maxCores + 1) {
  for (CoreId id = 0; id <= maxCores; ++id) cores_.push_back(std::make_unique<Core>(*this, id));
  cores_.push_back(std::make_unique<Core>(*this, kBackgroundCore));
}

// One comparison guards against a policy's mistakes. The background core fails it too, on purpose:
// no policy may list that one.
inline Core& Scheduler::listed(const CoreList& list, std::size_t index) const {
  const CoreId id = list[index];
  if (static_cast<std::size_t>(id) < cores_.size() - 1) [[likely]] {
    return *cores_[id];
  }
  WEFT_CHECK(&list == &classes_.backgroundCores(),
             "the core policy listed a core that does not exist");
  return *cores_.back();
}

inline Scheduler::Claim Scheduler::tryClaim(Core& core) {
  const MaskAndCount before = core.slots().claim();
  return {before.hasRoom() ? &core : nullptr, before};
}

[[gnu::always_inline]] inline Core& Scheduler::chooseCore(Core* local, const CoreList& list) {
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
  Core* first = &listed(list, firstIndex);
  Core* second = &listed(list, secondIndex);
  if (second == local) std::swap(first, second);
  second->slots().prefetchState();
  first->slots().prefetchState();

  const int firstLoad = first->slots().state().load();
  const int secondLoad = second->slots().state().load();
  Core* const chosen = secondLoad < firstLoad ? second : first;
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

[[gnu::always_inline]] inline Scheduler::Claim Scheduler::claim(Core* local,
                                                                ThreadClass threadClass) {
  if (Core* const expected = local != nullptr ? local->chooser().expected : nullptr) {
    expected->slots().prefetchState();
    prefetchForWrite(&expected->slots().mailbox(0));
  }
  const Claim claim = tryClaim(chooseCore(local, classes_.coresOf(threadClass)));
  return claim.core != nullptr ? claim : claimAnywhere(threadClass);
}

// The chosen core was full or has left.
Scheduler::Claim Scheduler::claimAnywhere(ThreadClass threadClass) {
  const CoreList& list = classes_.coresOf(threadClass);
  bool anyOpen = false;
  for (std::size_t index = 0, size = list.size(); index < size; ++index) {
    const Claim claim = tryClaim(listed(list, index));
    if (claim.core != nullptr) return claim;
    anyOpen = anyOpen || !claim.before.isClosed();
  }
  return anyOpen ? Claim{} : tryClaim(sharedCore());
}

void Scheduler::handOff(const Claim& claim, Thread* thread) {
  claim.core->slots().handOff(claim.before.lowestFreeSlot(), thread);
  if (claim.before.isAsleep()) claim.core->interruptSleep();
}

ThreadId Scheduler::create(Core* local, ThreadClass threadClass, const Closure& closure) noexcept {
  // Threads that exist come first.
  if (laneOf(threadClass).backlog.holds(threadClass)) return {};
  const Claim claim = this->claim(local, threadClass);
  if (claim.core == nullptr) return {};

  Mailbox& mailbox = claim.core->slots().mailbox(claim.before.lowestFreeSlot());
  prefetchForWrite(&mailbox);
  const Word word = mailbox.word.load(std::memory_order_relaxed);
  // A sampled thread needs a handoff, which is where its delay is measured.
  const Time stamp = latencyWatch_.stamp(threadClass);
  const bool fresh = (word & kBare) != 0 || stamp != kNever;
  Thread* const thread = fresh ? pool_.take(&Core::threadMain) : static_cast<Thread*>(&mailbox);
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
  if (claim.before.isAsleep()) claim.core->interruptSleep();
  return id;
}

void Scheduler::place(Thread& thread, Core* preferred) noexcept {
  const ThreadClass threadClass = classOf(thread.word.load(std::memory_order_relaxed));
  if (thread.placedAt == kNever) thread.placedAt = latencyWatch_.stamp(threadClass);
  Claim claim;
  if (preferred != nullptr && classes_.coresOf(threadClass).contains(preferred->id())) {
    claim = tryClaim(*preferred);
  }
  if (claim.core == nullptr && !laneOf(threadClass).backlog.holds(threadClass)) {
    claim = this->claim(Core::current(), threadClass);
  }
  if (claim.core != nullptr) {
    // A poll wakes many at once, whose stacks have gone cold. Their misses can overlap.
    if (claim.core == Core::current()) thread.context.prefetchStack();
    return handOff(claim, &thread);
  }

  laneOf(threadClass).backlog.push(thread, threadClass);
  // Serving cores look at the backlog by themselves.
  Core& sleeper = core(threadClass == kBackgroundClass ? kBackgroundCore : kSharedCore);
  if (sleeper.slots().state(std::memory_order_seq_cst).isAsleep() &&
      (!sleeper.isShared() || servingCores() == 0)) {
    sleeper.interruptSleep();
  }
}

void Scheduler::relocate(const Evicted& evicted, Core* preferred) noexcept {
  Thread& thread = *evicted.thread;
  if (evicted.suspendedOn != kRunnable) {
    if (evicted.deadline == kNever) {
      if (tryPark(thread, evicted.suspendedOn)) return;
    } else if (const ThreadClass threadClass = classOf(evicted.suspendedOn);
               laneOf(threadClass).timers.park(thread, evicted.suspendedOn, evicted.deadline)) {
      if (threadClass != kBackgroundClass && servingCores() == 0 &&
          Core::current() != &sharedCore()) {
        sharedCore().interruptSleep();
      }
      return;
    }
  }
  place(thread, preferred);
}

void Scheduler::drainBacklog(Lane& lane) noexcept {
  lane.backlog.drain([&](Thread& thread) {
    const Claim claim =
        this->claim(Core::current(), classOf(thread.word.load(std::memory_order_relaxed)));
    if (claim.core != nullptr) handOff(claim, &thread);
    return claim.core != nullptr;
  });
}

void Scheduler::wakeDueThreads(Lane& lane, Time now) noexcept {
  // A core's worth at a time, so that a crowd of deadlines does not keep this core from running.
  for (int woken = 0; woken < kSlots; ++woken) {
    Thread* const thread = lane.timers.takeDue(now);
    if (thread == nullptr) return;
    place(*thread);
  }
}

void Scheduler::rescueStalledCores(Core& idle, Time now) {
  const std::unique_lock lock(rescueMutex_, std::try_to_lock);
  if (!canSeize_ || !lock || now < nextRescue_) return;
  nextRescue_ = now + kRescueInterval;
  for (CoreId id = 0; id <= maxCores(); ++id) {
    Core& victim = *cores_[id];
    const std::uint64_t activity = victim.dispatchLock().activity();
    if (std::exchange(seenActivity_[id], activity) != activity ||
        !DispatchLock::isUserCode(activity))
      continue;
    victim.surrenderEvents();
    if (victim.slots().state().count() > 1) {
      idle.meter().takenOver.add(victim.surrenderThreads(activity, &idle));
    }
  }
}

void Scheduler::addHeldCores(int change) {
  heldCores_.fetch_add(change);
  noteActivity();
}

void Scheduler::setRole(Core& core, Core::Role role) {
  const Core::Role before = core.exchangeRole(role);
  if (before == role) return;
  servingCores_.fetch_add((role == Core::Role::kServing ? 1 : 0) -
                          (before == Core::Role::kServing ? 1 : 0));
  // The first chore is to look at the role.
  if (role == Core::Role::kIdled) core.requestMigration();
  // Only a core that stops serving leaves duties to the other dedicated ones.
  if (before == Core::Role::kServing) return interruptSleepers();
  core.interruptSleep();
  sharedCore().interruptSleep();
}

void Scheduler::interruptSleepers() {
  for (const auto& core : cores_) {
    if (core->isShared() || core->role() != Core::Role::kAbsent) core->interruptSleep();
  }
}

void Scheduler::awaitActivity(const std::atomic<std::uint32_t>& stop) {
  const auto isAsleep = [this](CoreId id) {
    return core(id).slots().state(std::memory_order_seq_cst).isAsleep();
  };
  monitorAsleep_.store(1);
  if (stop.load() == 0 && heldCores_.load() == 0 && isAsleep(kSharedCore) &&
      isAsleep(kBackgroundCore)) {
    futexWait(&monitorAsleep_, 1);
  }
  monitorAsleep_.store(0);
}

void Scheduler::noteActivity() {
  if (monitorAsleep_.load() != 0 && monitorAsleep_.exchange(0) != 0) futexWake(&monitorAsleep_);
}

bool Scheduler::hasThreads() const {
  // Completions first: the creation of each one that is counted, and of its children, is then
  // certain to be counted too.
  std::int64_t balance = 0;
  for (const auto& core : cores_) balance -= core->meter().completed.read();
  for (const auto& core : cores_) balance += core->meter().created.read();
  return balance + outsideCreations_.load() != 0;
}

Statistics Scheduler::statistics(CoreId id) const {
  Core& measured = core(id);
  Statistics result = measured.meter().read(Clock::now());
  result.contendedCreations = measured.slots().contendedClaims();
  if (measured.isShared()) {
    result.threadsCreated += outsideCreations_.load(std::memory_order_relaxed);
  }
  if (!measured.isDedicated()) result.coreIncrements = 0;
  return result;
}

}  // namespace weft::detail
