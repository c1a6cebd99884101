#include "load/load_thread.h"

#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace weft::testbed {
namespace {

constexpr auto kNever = Clock::time_point::max();

// The longest sleep, and so the longest that a request to stop goes unnoticed.
constexpr auto kLongestSleep = std::chrono::milliseconds(20);

// A thread that has fallen behind still reads replies after this many sends.
constexpr int kLongestBurst = 32;

// Sets in flight during a preload.
constexpr std::size_t kPreloadWindow = 256;

// Replies per second that one thread is unlikely to exceed.
constexpr double kMostRate = 250'000;

// Empties `result`, but keeps the memory of its latencies.
void clear(LoadResult& result) {
  result.latenciesUs.clear();
  result = {.latenciesUs = std::move(result.latenciesUs)};
}

}  // namespace

LoadThread::LoadThread(const std::vector<int>& ports, const Workload& workload, Shard shard,
                       const Placement& placement)
    : workload_(workload),
      shard_(shard),
      placement_(placement),
      client_(ports, workload, shard),
      isSet_(workload.setFraction) {}

LoadThread::~LoadThread() {
  abandoned_ = true;
  // Destroying the promise makes a thread that still waits for release() throw and end.
  released_ = {};
}

void LoadThread::preparePreload() {
  launch([this] { preload(); }, 0);
}

void LoadThread::prepareOpenLoop(LoadProfile profile) {
  double expected = 0;
  for (auto& step : profile) {
    step.rate /= shard_.count;
    expected += step.rate * Seconds(step.duration).count();
  }
  launch([this, own = std::move(profile)] { runOpenLoop(own); }, expected);
}

void LoadThread::prepareClosedLoop(Clock::duration duration) {
  launch([this, duration] { runClosedLoop(duration); }, kMostRate * Seconds(duration).count());
}

void LoadThread::launch(std::function<void()> load, double expectedReplies) {
  WEFT_CHECK(!thread_.valid(), "a load was started before the last one's finish()");
  stopping_ = false;
  // Room for the latencies, touched beforehand. Otherwise the thread would stall on copies and page
  // faults, which in a virtual machine can take milliseconds, and blame the server.
  auto& latencies = published_.latenciesUs;
  const auto size = latencies.size();
  latencies.resize(size + static_cast<std::size_t>(std::clamp(1.1 * expectedReplies, 0.0, 4e6)));
  latencies.resize(size);

  released_ = {};
  std::promise<void> placed;
  auto isPlaced = placed.get_future();
  thread_ = std::async(std::launch::async, [this, body = std::move(load), ready = std::move(placed),
                                            go = released_.get_future()]() mutable {
    const ScopedPlacement placement(placement_);
    // An ordinary thread's timers are otherwise 50 µs late, which would count as latency.
    ::prctl(PR_SET_TIMERSLACK, 1);
    ready.set_value();
    go.get();
    body();
  });
  isPlaced.wait();
}

void LoadThread::preload() {
  for (std::uint32_t key = 0; key < client_.keys() && !abandoned_; ++key) {
    client_.send(true, key, Clock::now());
    drainTo(kPreloadWindow);
  }
  drainTo(0);
}

void LoadThread::runOpenLoop(const LoadProfile& profile) {
  Arrivals arrivals(profile, random_(), workload_.gaps);
  std::uniform_int_distribution<std::uint32_t> key(0, client_.keys() - 1);
  const auto start = Clock::now();
  auto end = start + durationOf(profile);
  const auto planNext = [&] {
    const auto offset = arrivals.next();
    return offset ? start + *offset : kNever;
  };
  auto next = planNext();
  for (auto now = Clock::now(); now < end + workload_.patience; now = Clock::now()) {
    if (abandoned_) return;
    if (stopping_) {
      next = kNever;
      end = std::min(end, now);
    }
    if (next == kNever && now >= end && client_.outstanding() == 0) break;
    for (int burst = 0; burst < kLongestBurst && next <= now; ++burst) {
      client_.send(isSet_(random_), key(random_), next);
      next = planNext();
    }
    client_.receive(std::min({next, now < end ? end : kNever, now + kLongestSleep}));
    publish();
  }
  client_.giveUp();
  for (; next != kNever; next = planNext()) ++client_.result().missing;
}

void LoadThread::runClosedLoop(Clock::duration duration) {
  const auto end = Clock::now() + duration;
  const auto send = [this](std::uint32_t connection) {
    client_.send(isSet_(random_), client_.randomKeyOf(connection, random_), Clock::now());
  };
  for (std::uint32_t connection = 0; connection < client_.connections(); ++connection) {
    send(connection);
  }
  for (auto now = Clock::now(); now < end && !stopping_ && !abandoned_; now = Clock::now()) {
    client_.receive(now + kLongestSleep, send);
    publish();
  }
  drainTo(0);
}

void LoadThread::drainTo(std::size_t level) {
  const auto deadline = Clock::now() + workload_.patience;
  while (client_.outstanding() > level && !abandoned_) {
    client_.receive(Clock::now() + kLongestSleep);
    if (Clock::now() > deadline) client_.giveUp();
  }
}

void LoadThread::publish() {
  // Waiting for a reader that has been preempted would delay the load.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  published_.add(client_.result());
  clear(client_.result());
}

bool LoadThread::done() const {
  return !thread_.valid() || thread_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void LoadThread::join() {
  WEFT_CHECK(thread_.valid(), "finish() without a load");
  while (thread_.wait_for(kLongestSleep) != std::future_status::ready) throwIfInterrupted();
  thread_.get();
  publish();
}

void LoadThread::takeInto(LoadResult& result) {
  const std::lock_guard lock(mutex_);
  result.add(published_);
  clear(published_);
}

}  // namespace weft::testbed
