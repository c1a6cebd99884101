#include "cores/core.h"

#include <sched.h>

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A *review* is the part of maintenance that is due at intervals. A thread that waits through two
// reviews is parked. Its wake-up then costs a placement, which is well under a thousandth of the
// time that it waited.
constexpr auto kReviewInterval = 500us;

// From this many taken slots on, waiting threads are parked at once to leave room for creations.
constexpr int kCrowded = 40;

// An idle core looks at this many mailboxes between ticks, which takes about a microsecond. A poll
// for I/O takes half of that, so a core with descriptors gives the two about equal time.
constexpr int kLooksPerTick = 768;
constexpr int kLooksPerTickWithIo = 64;

}  // namespace

Core::Core(CoreId id, const Neighbours& neighbours)
    : placer_(neighbours.placer),
      takeover_(neighbours.takeover),
      slotless_(placer_.slotlessOf(id == kBackgroundCore ? kBackgroundClass : kDefaultClass)),
      dispatcher_(id, *this, placer_, slotless_.timers),
      evictor_(dispatcher_, neighbours.pool),
      io_(dispatcher_, neighbours.cores, neighbours.io),
      idler_(dispatcher_, evictor_, io_, slotless_, neighbours.cores, neighbours.activity,
             neighbours.computations) {}

void Core::open() {
  dispatcher_.meter().beginHolding(Clock::now());
  dispatcher_.slots().open();
}

void Core::serve(const arbiter::CoreSource* source, Idling idling) {
  idler_.setIdling(idling);
  source_ = source;
  if (dispatcher_.isGrantable() && isObserved()) {
    observer_->beginGrant(::sched_getcpu(), !idler_.keepsCpu());
  }
  io_.attach();
  dispatcher_.attach();
  while (maintain()) {
    for (int slot = dispatcher_.poll(); slot != Dispatcher::kMaintenance;) slot = runFrom(slot);
  }
  Dispatcher::detach();
}

void Core::close() {
  evictor_.closeAndEmpty();
  io_.disarmAll();
  dispatcher_.meter().endHolding(Clock::now());
  if (observer_ != nullptr) observer_->endGrant();
}

void Core::stop() {
  stopped_.store(true);
  interruptSleep();
}

// Runs threads, starting with the one in `slot`, until the core is back on its own stack. Returns
// what the dispatcher has picked next.
int Core::runFrom(int slot) {
  if (!evictor_.settleHandoff(slot)) return dispatcher_.pick();
  Thread& thread = dispatcher_.beginTurn(slot);
  // A thread that has been placed always takes its first turn from here.
  if (thread.placedAt != kNever) {
    const Nanoseconds delay = Clock::now() - std::exchange(thread.placedAt, kNever);
    dispatcher_.meter().countLatency(placer_.latencyWatch().isOver(delay));
  }
  if (thread.threadPointer == nullptr) {
    return isObserved() ? runObserved(thread) : dispatcher_.runUserThreads();
  }
  if (isObserved()) observer_->beginRun(thread);
  dispatcher_.runAdoptedThread();
  if (observer_ != nullptr) observer_->endRun();
  return dispatcher_.pick();
}

// Makes the thread take a tick at the end of its turn and find a review due, which brings the core
// back here. So every observed turn begins and ends on the core's own stack, and the Dispatcher
// need not know of the observer.
int Core::runObserved(Thread& thread) {
  dispatcher_.tickAtNextTurn();
  const Time nextReview = std::exchange(nextReview_, Time::min());
  observer_->beginRun(thread);
  const int next = dispatcher_.runUserThreads();
  observer_->endRun();
  nextReview_ = nextReview;
  return next;
}

void Core::noteNewName(const Thread& thread) {
  if (isObserved()) observer_->rename(thread);
}

bool Core::mustLeave() const {
  return source_ != nullptr ? source_->mustReleaseCore() : stopped_.load();
}

bool Core::isCrowded() {
  return dispatcher_.slotsTaken() >= kCrowded && dispatcher_.slots().waiting() != 0;
}

bool Core::isMaintenanceDue() {
  const Time now = dispatcher_.now();
  return now >= nextReview_ || isCrowded() || idler_.wantsToSleep() ||
         now >= slotless_.timers.earliest() || !slotless_.backlog.isEmpty() ||
         dispatcher_.isMigrationRequested() || io_.isPollDue() || mustLeave();
}

// Returns false if the core must leave instead.
bool Core::maintain() {
  while (dispatcher_.role() == CoreRole::kIdled && !mustLeave()) idler_.sleepWhileIdled();
  if (mustLeave()) return false;
  evictor_.migrateIfRequested();
  if (isCrowded()) evictor_.moveOut(dispatcher_.slots().waiting());
  if (dispatcher_.now() >= nextReview_) review();
  if (!slotless_.backlog.isEmpty()) evictor_.serveBacklog(slotless_);
  if (idler_.wantsToSleep() && !io_.hasOwnEvents()) idler_.sleepUntilWork();
  if (!io_.reportAfterSleep() && io_.isPollDue()) io_.poll();
  if (dispatcher_.now() >= slotless_.timers.earliest()) {
    placer_.wakeDueThreads(slotless_, dispatcher_.now());
  }

  const int looks = io_.hasDescriptors() ? kLooksPerTickWithIo : kLooksPerTick;
  dispatcher_.setLooksPerTick(idler_.keepsCpu() ? looks : 0);
  if (dispatcher_.meter().isIdle()) dispatcher_.readClock();
  return true;
}

void Core::review() {
  nextReview_ = dispatcher_.now() + kReviewInterval;
  evictor_.moveOut(dispatcher_.slots().takeLongWaiting());
  if (dispatcher_.isGrantable() && dispatcher_.meter().isIdle()) {
    takeover_.rescueStalledCores(dispatcher_, dispatcher_.now());
  }
  evictor_.moveOutMisplaced();
  evictor_.shareSpareStacks();
  idler_.review();
}

}  // namespace weft::detail
