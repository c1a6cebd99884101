#include "io/core_io.h"

#include <bit>

#include "io/inbox.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A busy core polls this often, which takes about a tenth of its time at worst. While it has more
// than a few threads to run it leaves the events with the kernel for longer, and so takes them in
// larger batches.
constexpr auto kBusyPollInterval = 5us;
constexpr auto kCrowdedPollInterval = 500us;
constexpr int kFewThreads = 4;

// A batch of sends and receives is made at the first tick after this, if its pass has not ended.
constexpr auto kLongestBatchDelay = 50us;

// A core stops polling a network device when none of its sockets has named one for this long.
constexpr auto kDeviceMemory = 30s;
// How long a core waits before it asks another of a hosted server's sockets for its device.
constexpr auto kPauseAfterDevice = 1000ms;
constexpr auto kPauseAfterNoDevice = 10ms;

// With several cores, one in this many descriptors with an event moves to its thread's core.
constexpr unsigned kMoveEvery = 256;

[[gnu::tls_model("initial-exec")]] thread_local CoreIo* currentCoreIo = nullptr;

}  // namespace

CoreIo::CoreIo(Dispatcher& core, const CoreTable& cores, RunIo& run)
    : core_(core),
      cores_(cores),
      run_(run),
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
    const int error = ownBackend_ ? 0 : errno;
    if (ownBackend_) backend_.store(ownBackend_.get(), std::memory_order_release);
    (ownBackend_ ? run_.hasRing : run_.wasRefusedRing).store(true);
    if (run_.onRingTried) run_.onRingTried(error);
  }
  return backend();
}

long CoreIo::transfer(const Transfer& transfer, BackendFactory makeOwn) {
  if (core_.slots().state().count() <= kFewThreads) return transfer.makeCall();
  return backendForArming(makeOwn).transfer(transfer, core_);
}

void CoreIo::prepareWait(IoState& state) {
  if (state.armedIn.load(std::memory_order_relaxed) != &backend()) return;
  // At its first wait, a socket may not have received anything yet.
  const std::uint8_t waits = state.waits.load(std::memory_order_relaxed);
  state.waits.store(waits + 1, std::memory_order_relaxed);
  if (waits == 1 && core_.hasCpuToItself() && state.kind != IoState::Kind::kOther) {
    lookForDevice(state.fd);
  }
  if (state.inbox && state.inbox->wantsFeeding()) backend().readAhead(state);
}

void CoreIo::noteAdoptedRead(int fd) {
  if (!core_.hasCpuToItself() || core_.now() < nextLookForDevice_) return;
  const bool isFound = lookForDevice(fd);
  if (isFound) sharedSet_.learnDeviceFrom(fd);
  nextLookForDevice_ = core_.now() + (isFound ? kPauseAfterDevice : kPauseAfterNoDevice);
}

bool CoreIo::lookForDevice(int fd) {
  unsigned device = 0;
  socklen_t size = sizeof device;
  if (rawSyscall(SYS_getsockopt, fd, SOL_SOCKET, SO_INCOMING_NAPI_ID,
                 reinterpret_cast<long>(&device), reinterpret_cast<long>(&size)) != 0 ||
      device == 0 || !backend().prepareBusyPolling(fd, device)) {
    return false;
  }
  deviceKnownUntil_ = core_.now() + kDeviceMemory;
  return true;
}

bool CoreIo::canPollDevice() const {
  return backend().isPerCore() || (core_.role() == CoreRole::kServing &&
                                   sharedSet_.hasDescriptors() && !sharedSet_.hasWatcher());
}

void CoreIo::disarmAll() {
  deviceKnownUntil_ = Time();
  backend().disarmAll();
}

bool CoreIo::isTimeToPoll() const {
  if (core_.meter().isIdle()) return true;
  if (const Time since = backend().batchSince(); since != kNever) {
    return core_.now() - since >= kLongestBatchDelay ||
           core_.now() - lastPoll_ >= kCrowdedPollInterval;
  }
  // The core is about to be idle. If it then sleeps, the sleep itself brings any events.
  if (core_.slotsTaken() == 0) return false;
  const bool hasFew = core_.slotsTaken() - std::popcount(core_.slots().waiting()) <= kFewThreads;
  return core_.now() - lastPoll_ >= (hasFew ? kBusyPollInterval : kCrowdedPollInterval);
}

void CoreIo::poll() {
  lastPoll_ = core_.now();
  if (const Time since = backend().batchSince();
      since != kNever && (lastPoll_ - since >= kLongestBatchDelay || core_.meter().isIdle())) {
    backend().flush();
  }
  const int serving = cores_.servingCores();
  backend().poll(core_.isShared() && serving != 0 ? 1 : serving > 1 ? kMoveEvery : 0);
}

bool CoreIo::reportAfterSleep() {
  if (taken_.count == 0) return false;
  lastPoll_ = core_.now();
  sharedSet_.report(taken_);
  return true;
}

void CoreIo::sleep(Time deadline, bool watchSharedSet, bool isBusy) {
  const bool isWatcher = watchSharedSet && sharedSet_.tryBecomeWatcher();
  const bool inBackend = isWatcher || backend().isPerCore();
  std::uint32_t expected = kAwake;
  if (sleepState_.compare_exchange_strong(expected, inBackend ? kInBackend : kOnFutex)) {
    if (inBackend) {
      backend().sleep({deadline, isWatcher, isBusy}, taken_);
    } else if (!isBusy) {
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
