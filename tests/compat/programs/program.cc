// An application that is compiled against a release's headers, and then run with today's library.
// It may use only what the oldest release has. It exits with status 1 at the first thing that is
// wrong.

#include <sys/socket.h>
#include <weft/core_estimator.h>
#include <weft/weft.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <stdexcept>
#include <vector>

#define CHECK(condition)                                                   \
  do {                                                                     \
    if (!(condition)) {                                                    \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      std::_Exit(1);                                                       \
    }                                                                      \
  } while (false)

namespace {

using namespace std::chrono_literals;

constexpr int kCores = 2;
constexpr int kPriority = 6;

template <typename Condition>
bool eventually(Condition condition) {
  for (const weft::Deadline end = 30s; !end.hasPassed(); weft::sleep(1ms)) {
    if (condition()) return true;
  }
  return false;
}

// Grants whatever is asked for at kPriority, as cores that are not tied to a CPU. The runtime's
// kernel threads call it.
class OwnSource final : public weft::arbiter::CoreSource {
 public:
  int maxCores() const override { return 8; }

  void setRequestedCores(const weft::arbiter::CoreRequest& request) override {
    const std::lock_guard lock(mutex_);
    wanted_ = static_cast<int>(request.coresByPriority[kPriority]);
    changed_.notify_all();
  }

  void reportLoad(const weft::arbiter::Load& load) override {
    if (load.heldTime > 0s && load.busyTime > 0s) sawLoad = true;
  }

  std::optional<weft::arbiter::Grant> blockUntilCoreAvailable() override {
    std::unique_lock lock(mutex_);
    if (heldId >= 0) held_.at(heldId) = false;
    changed_.notify_all();
    changed_.wait(lock, [&] { return stopped || (heldId = freeId()) >= 0; });
    if (stopped) return std::nullopt;
    held_.at(heldId) = true;
    return weft::arbiter::Grant{.exclusive = false, .id = heldId};
  }

  bool mustReleaseCore() const noexcept override { return stopped || heldId >= wanted_; }

  void shutdown() noexcept override {
    const std::lock_guard lock(mutex_);
    stopped = true;
    changed_.notify_all();
  }

  std::atomic<bool> sawLoad = false;
  std::atomic<bool> stopped = false;

 private:
  int freeId() const {
    for (int id = 0; id < wanted_; ++id) {
      if (!held_.at(id)) return id;
    }
    return -1;
  }

  // The calling kernel thread's grant, or -1.
  static inline thread_local int heldId = -1;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> wanted_ = 0;
  std::array<bool, 8> held_{};
};

// Asks for as many cores as `wanted` says, and runs all threads on them.
class OwnPolicy final : public weft::CorePolicy {
 public:
  void start(weft::CoreControl& control) override {
    CHECK(control.minCores() == 1 && control.maxCores() == kCores);
    control_ = &control;
    cores_.emplace(control.maxCores());
  }
  const weft::CoreList& getCores(weft::ThreadClass) override { return *cores_; }
  void coreAvailable(weft::CoreId core) override {
    CHECK(control_->location(core).cpu == -1);
    cores_->add(core);
    ++held;
  }
  void coreUnavailable(weft::CoreId core) override {
    cores_->remove(core);
    --held;
  }
  void tick() override {
    CHECK(control_->statistics(weft::kSharedCore).totalTime >= 0s);
    control_->setRequestedCores(wanted);
  }

  std::atomic<int> wanted = kCores;
  std::atomic<int> held = 0;

 private:
  weft::CoreControl* control_ = nullptr;
  std::optional<weft::CoreList> cores_;
};

// The fast paths of the locks are inline, so here released code and today's share their state.
void useThreadsAndLocks() {
  constexpr int kThreads = 20;
  constexpr int kRounds = 50;
  weft::Mutex mutex;
  weft::SharedMutex sharedMutex;
  weft::SpinLock spinLock;
  weft::Semaphore permit(1);
  weft::WaitGroup finished(kThreads);
  const weft::ThreadLocal<int> rounds;
  std::array<int, 4> counts{};
  // This loses counts unless the lock keeps other threads out.
  const auto increment = [](int& count) {
    const int before = count;
    weft::yield();
    count = before + 1;
  };
  const auto work = [&] {
    while (++*rounds <= kRounds) {
      {
        const std::lock_guard lock(mutex);
        increment(counts[0]);
      }
      {
        const std::lock_guard lock(sharedMutex);
        increment(counts[1]);
      }
      permit.acquire();
      increment(counts[2]);
      permit.release();
      const std::shared_lock reading(sharedMutex);
      const std::lock_guard lock(spinLock);
      ++counts[3];
    }
    finished.done();
  };
  std::vector<weft::ThreadId> threads(kThreads);
  for (weft::ThreadId& thread : threads) thread = weft::createThreadOrWait(work);
  finished.wait();
  for (const weft::ThreadId thread : threads) CHECK(weft::join(thread));
  for (const int count : counts) CHECK(count == kThreads * kRounds);

  CHECK(!weft::block(1ms));
  weft::createThreadOrWait([waiter = weft::thisThread()] { weft::signal(waiter); });
  CHECK(weft::block(30s));
  CHECK(weft::runBlocking([] { return weft::currentCore(); }) == weft::kNoCore);

  weft::CoreId core = weft::kNoCore;
  weft::join(weft::createThreadOrWait([&] { core = weft::currentCore(); }, weft::kBackgroundClass));
  CHECK(core == weft::kBackgroundCore);
}

void useChannelsAndFutures() {
  weft::Channel<int> numbers(2);
  auto sum = weft::async([&] {
    int total = 0;
    while (const auto number = numbers.receive()) total += *number;
    return total;
  });
  for (int number = 1; number <= 100; ++number) CHECK(numbers.send(number));
  numbers.close();
  CHECK(sum.get() == 5050);

  bool caught = false;
  try {
    weft::async([] { throw std::range_error("from another thread"); }).get();
  } catch (const std::range_error&) {
    caught = true;
  }
  CHECK(caught);
}

void useIo() {
  std::array<int, 2> fds{};
  CHECK(::socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()) == 0);
  auto near = weft::Descriptor::adopt(fds[0]);
  auto far = weft::Descriptor::adopt(fds[1]);
  CHECK(near && far && near.value.fd() == fds[0]);

  std::array<std::byte, 4096> buffer{};
  CHECK(near.value.read(buffer, 1ms).error == std::errc::timed_out);
  std::stop_source stop;
  stop.request_stop();
  CHECK(near.value.read(buffer, {}, stop.get_token()).error == std::errc::operation_canceled);

  // More than the socket holds, so that both sides have to wait.
  const std::vector<std::byte> sent(std::size_t{1} << 20, std::byte{42});
  const weft::ThreadId writer = weft::createThreadOrWait([&] {
    CHECK(far.value.write(sent).value == sent.size());
    CHECK(!far.value.close());
  });
  std::vector<std::byte> received;
  while (const std::size_t count = near.value.read(buffer, 30s).value) {
    received.insert(received.end(), buffer.begin(), buffer.begin() + count);
  }
  CHECK(received == sent);
  weft::join(writer);
}

void useEverything() {
  const weft::Statistics before = weft::statistics();
  useThreadsAndLocks();
  useChannelsAndFutures();
  useIo();
  CHECK((weft::statistics() - before).threadsCreated == 25);
}

// Each setting has an effect that would be missing if the library looked for it at another offset.
void runWithOwnPolicyAndSource() {
  const auto policy = std::make_shared<OwnPolicy>();
  const auto source = std::make_shared<OwnSource>();
  std::atomic<bool> stallReported = false;
  const weft::Config config{.minCores = 1,
                            .maxCores = kCores,
                            .priority = kPriority,
                            .ioUring = false,
                            .stallThreshold = 20ms,
                            .onStall =
                                [&](const weft::Stall& stall) {
                                  if (stall.thread == "hog" && stall.duration >= 20ms) {
                                    stallReported = true;
                                  }
                                },
                            .policy = policy,
                            .coreSource = source};
  weft::run(config, [&] {
    CHECK(eventually([&] { return policy->held == kCores && weft::heldCores().size() == kCores; }));
    CHECK(!weft::usesIoUring());
    useEverything();

    weft::setThreadName("hog");
    weft::yield();
    for (const weft::Deadline end = 30s; !stallReported;) CHECK(!end.hasPassed());

    CHECK(eventually([&] { return source->sawLoad.load(); }));
    policy->wanted = 0;
    CHECK(eventually([&] { return policy->held == 1 && weft::heldCores().size() == 1; }));
  });
  CHECK(source->stopped);
}

// Here the library fills in the Config, and the program reads and destroys it.
void runWithSettingsFromTheEnvironment() {
  ::setenv("WEFT_MAX_CORES", "1", 1);
  ::setenv("WEFT_STACK_SIZE", "131072", 1);
  ::setenv("WEFT_POLICY", "fixed:1", 1);
  ::setenv("WEFT_LEND", "1", 1);
  const weft::Config config = weft::Config::fromEnvironment();
  CHECK(config.socket == "none" && config.maxCores == 1 && config.stackSize == 131072);
  CHECK(config.policy != nullptr && config.lend);
  weft::run(config, useEverything);
}

void useTheEstimator() {
  weft::CoreEstimator estimator({.loadFactor = 1.2});
  CHECK(estimator.update({.interval = 5ms, .cores = 2, .utilization = 2, .loadFactor = 10}) > 2);
}

}  // namespace

int main() try {
  runWithOwnPolicyAndSource();
  runWithSettingsFromTheEnvironment();
  useTheEstimator();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
