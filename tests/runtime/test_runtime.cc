#include "test_runtime.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "sched/dispatcher.h"
#include "support/error.h"

namespace weft::test {

// Grants the kernel threads of cores 1 to n, whatever the runtime asks for.
class TestCores final : public arbiter::CoreSource {
 public:
  void offer(int count) {
    const std::lock_guard lock(mutex_);
    offered_.store(count, std::memory_order_relaxed);
    changed_.notify_all();
  }

  explicit TestCores(bool lend) : lend_(lend) {}

  // A core counts as held just before it is listed anywhere. These are past that point.
  int serving() const {
    return static_cast<int>(std::count(serving_.begin(), serving_.end(), true));
  }

  int maxCores() const override { return kMostCores; }
  void setRequestedCores(const arbiter::CoreRequest&) override {}

  std::optional<arbiter::Grant> blockUntilCoreAvailable() override {
    char name[16] = {};
    ::pthread_getname_np(::pthread_self(), name, sizeof name);
    const int id = std::stoi(name + sizeof "weft-core");
    serving_[id] = false;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return shutDown_ || id <= offered_; });
    if (shutDown_) return std::nullopt;
    return arbiter::Grant{.exclusive = !lend_, .lent = lend_};
  }

  bool mustReleaseCore() const noexcept override {
    detail::Dispatcher& core = *detail::Dispatcher::current();
    if (!serving_[core.id()].load(std::memory_order_relaxed)) serving_[core.id()] = true;
    // There may be fewer CPUs than cores.
    if (core.meter().isIdle() && !lend_) ::sched_yield();
    return core.id() > offered_.load(std::memory_order_relaxed);
  }

  void shutdown() noexcept override {
    const std::lock_guard lock(mutex_);
    shutDown_ = true;
    offered_.store(0, std::memory_order_relaxed);
    changed_.notify_all();
  }

 private:
  const bool lend_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> offered_{0};
  // Indexed by CoreId.
  mutable std::array<std::atomic<bool>, kMostCores + 1> serving_{};
  bool shutDown_ = false;
};

namespace {

class ClassPerCore final : public CorePolicy {
 public:
  void start(CoreControl&) override {
    for (int list = 0; list <= kMostCores; ++list) lists_.emplace_back(kMostCores);
  }
  const CoreList& getCores(ThreadClass threadClass) override {
    const CoreList& own = lists_.at(threadClass);
    return own.size() != 0 ? own : lists_[kDefaultClass];
  }
  void coreAvailable(CoreId core) override {
    for (const int list : {kDefaultClass, core}) lists_[list].add(core);
  }
  void coreUnavailable(CoreId core) override {
    for (const int list : {kDefaultClass, core}) lists_[list].remove(core);
  }

 private:
  std::deque<CoreList> lists_;
};

}  // namespace

TestRuntime::TestRuntime(int cores, Config config)
    : cores_(std::make_shared<TestCores>(config.lend || config.mode != Mode::kDedicated)) {
  config.coreSource = cores_;
  config.policy = std::make_shared<ClassPerCore>();
  runtime_.emplace(config);
  setCores(cores);
}

TestRuntime::~TestRuntime() = default;

void TestRuntime::offerCores(int count) { cores_->offer(count); }

void TestRuntime::setCores(int count) {
  offerCores(count);
  await([&] {
    const auto held = heldCores();
    const Statistics total = statistics();
    return std::ssize(held) == count && (count == 0 || held.back() == count) &&
           cores_->serving() == count && total.coreIncrements - total.coreDecrements == count;
  });
}

ThreadId start(Body body, ThreadClass threadClass) {
  return createThreadOrWait(std::move(body), threadClass);
}

void onUserThread(Body body, ThreadClass threadClass) { join(start(std::move(body), threadClass)); }

void onThreads(int userThreads, int plainThreads, const std::function<void(int)>& body) {
  std::vector<ThreadId> users(userThreads);
  std::vector<std::jthread> plain(plainThreads);
  for (int index = 0; index < plainThreads; ++index) {
    plain[index] = std::jthread(std::cref(body), userThreads + index);
  }
  for (int index = 0; index < userThreads; ++index) {
    users[index] = start([&body, index] { body(index); });
  }
  joinAll(users);
}

void joinAll(const std::vector<ThreadId>& threads) {
  for (const ThreadId thread : threads) join(thread);
}

void await(const std::function<bool()>& condition) {
  for (const Deadline hang = 60s; !condition(); sleep(200us)) {
    WEFT_CHECK(!hang.hasPassed(), "a test waited in vain");
  }
}

void spinUntil(const std::atomic<bool>& flag) {
  for (const Deadline hang = 60s; !flag; ::sched_yield()) {
    WEFT_CHECK(!hang.hasPassed(), "a test spun in vain");
  }
}

void spinFor(Clock::duration duration) {
  for (const Deadline end = duration; !end.hasPassed();) {
  }
}

bool isInstrumented() {
#if defined(WEFT_ASAN) || defined(WEFT_TSAN) || defined(WEFT_EMULATED)
  return true;
#else
  return false;
#endif
}

}  // namespace weft::test
