#include "io/core_io.h"

#include <bit>

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A busy core polls this often, which takes about a tenth of its time at worst. While it has more
// than a few threads to run it leaves the events with the kernel for longer, and so takes them in
// larger batches.
constexpr auto kBusyPollInterval = 5us;
constexpr auto kCrowdedPollInterval = 500us;
constexpr int kFewThreads = 4;

// With several cores, one in this many descriptors with an event moves to its thread's core.
constexpr unsigned kMoveEvery = 256;

[[gnu::tls_model("initial-exec")]] thread_local CoreIo* currentCoreIo = nullptr;

}  // namespace

CoreIo::CoreIo(Dispatcher& core, const CoreTable& cores, RunIo& run)
    : core_(core),
      cores_(cores),
      sharedSet_(run.sharedSet),
      pollsSharedSet_(core.id() != kBackgroundCore),
      mayChooseBackend_(run.allowsIoUring && pollsSharedSet_),
      backend_(&sharedSet_) {}

[[gnu::noinline]] CoreIo& CoreIo::current() noexcept {
  asm volatile("");  // As in Dispatcher::current().
  return *currentCoreIo;
}

void CoreIo::attach() { currentCoreIo = this; }

IoBackend& CoreIo::backendForArming(BackendFactory makeOwn) {
  // The shared core gives its descriptors up to any serving core. A thread that stays on it would
  // have to arm its descriptor again after each event.
  if (core_.isShared() && cores_.servingCores() != 0) return sharedSet_;
  if (std::exchange(mayChooseBackend_, false)) {
    ownBackend_ = makeOwn(sharedSet_);
    if (ownBackend_) backend_.store(ownBackend_.get(), std::memory_order_release);
  }
  return backend();
}

bool CoreIo::isTimeToPoll() const {
  if (core_.meter().isIdle()) return true;
  // The core is about to be idle. If it then sleeps, the sleep itself brings any events.
  if (core_.slotsTaken() == 0) return false;
  const bool hasFew = core_.slotsTaken() - std::popcount(core_.slots().waiting()) <= kFewThreads;
  return core_.now() - lastPoll_ >= (hasFew ? kBusyPollInterval : kCrowdedPollInterval);
}

void CoreIo::poll() {
  lastPoll_ = core_.now();
  const int serving = cores_.servingCores();
  backend().poll(core_.isShared() && serving != 0 ? 1 : serving > 1 ? kMoveEvery : 0);
}

bool CoreIo::reportAfterSleep() {
  if (taken_.count == 0) return false;
  lastPoll_ = core_.now();
  sharedSet_.report(taken_);
  return true;
}

void CoreIo::sleep(Time deadline, bool watchSharedSet) {
  const bool isWatcher = watchSharedSet && sharedSet_.tryBecomeWatcher();
  const bool inBackend = isWatcher || backend().isPerCore();
  std::uint32_t expected = kAwake;
  if (sleepState_.compare_exchange_strong(expected, inBackend ? kInBackend : kOnFutex)) {
    if (inBackend) {
      backend().sleep(deadline, isWatcher, taken_);
    } else {
      futexWait(&sleepState_, kOnFutex, deadline);
    }
  }
  sleepState_.exchange(kAwake);
  if (isWatcher) sharedSet_.resignAsWatcher();
}

void CoreIo::interrupt() {
  const std::uint32_t state = sleepState_.exchange(kInterrupted);
  if (state == kOnFutex) futexWake(&sleepState_);
  if (state == kInBackend) backend().interrupt();
}

}  // namespace weft::detail
