#include "bench/load_generator.h"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "load/checking_client.h"
#include "support/error.h"

namespace weft::bench {
namespace {

constexpr auto kNever = Clock::time_point::max();

// The longest sleep, and so the longest that a request to stop goes unnoticed.
constexpr auto kLongestSleep = std::chrono::milliseconds(20);

// A generator that has fallen behind still reads replies after this many sends.
constexpr int kLongestBurst = 32;

// Sets in flight during preload().
constexpr std::size_t kPreloadWindow = 256;

// Makes room for a profile's latencies and touches it. Otherwise the generator would stall on
// copies and page faults, which in a virtual machine can take milliseconds, and blame the server.
void makeRoom(Samples& latencies, const LoadProfile& profile) {
  constexpr double kMost = 4e6;
  double expected = 0;
  for (const auto& step : profile) {
    expected += step.rate * std::chrono::duration<double>(step.duration).count();
  }
  const auto size = latencies.size();
  latencies.resize(size + static_cast<std::size_t>(std::min(1.1 * expected, kMost)));
  latencies.resize(size);
}

// Keeps the memory.
void clear(LoadResult& result) {
  result.latenciesUs.clear();
  result = {.latenciesUs = std::move(result.latenciesUs)};
}

}  // namespace

void LoadResult::add(const LoadResult& other) {
  latenciesUs.insert(latenciesUs.end(), other.latenciesUs.begin(), other.latenciesUs.end());
  wrong += other.wrong;
  missing += other.missing;
  if (firstProblem.empty()) firstProblem = other.firstProblem;
}

struct LoadGenerator::State {
  State(int port, const Workload& load, const Placement& where)
      : workload(load), placement(where), client(port, load) {}

  void generate(const LoadProfile& profile);
  void publish();

  const Workload workload;
  const Placement placement;
  // These two belong to the generating thread while there is one.
  CheckingClient client;
  std::mt19937_64 random{std::random_device{}()};

  std::mutex mutex;
  // Guarded by `mutex`.
  LoadResult published;
  std::atomic<bool> stopping = false;
  std::atomic<bool> abandoned = false;
  // Last, because its destructor waits for the thread.
  std::future<void> generation;
};

void LoadGenerator::State::generate(const LoadProfile& profile) {
  const ScopedPlacement placed(placement);
  // An ordinary thread's timers are otherwise 50 µs late, which would count as latency.
  ::prctl(PR_SET_TIMERSLACK, 1);
  Arrivals arrivals(profile, random());
  std::uniform_int_distribution<std::uint32_t> key(0, workload.keys - 1);
  std::bernoulli_distribution isSet(workload.setFraction);

  const auto start = Clock::now();
  auto end = start + durationOf(profile);
  const auto planNext = [&] {
    const auto offset = arrivals.next();
    return offset ? start + *offset : kNever;
  };
  auto next = planNext();
  for (auto now = start; now < end + workload.patience; now = Clock::now()) {
    if (abandoned) return;
    if (stopping) {
      next = kNever;
      end = std::min(end, now);
    }
    if (next == kNever && now >= end && client.outstanding() == 0) break;
    for (int burst = 0; burst < kLongestBurst && next <= now; ++burst) {
      client.send(isSet(random), key(random), next);
      next = planNext();
    }
    client.receive(std::min({next, now < end ? end : kNever, now + kLongestSleep}));
    publish();
  }
  client.giveUp();
  for (; next != kNever; next = planNext()) ++client.result().missing;
}

void LoadGenerator::State::publish() {
  // Waiting for a reader that has been preempted would delay the load.
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return;
  published.add(client.result());
  clear(client.result());
}

LoadGenerator::LoadGenerator(int port, const Workload& workload, const Placement& placement)
    : state_(std::make_unique<State>(port, workload, placement)) {}

LoadGenerator::~LoadGenerator() { state_->abandoned = true; }

void LoadGenerator::preload() {
  WEFT_CHECK(!state_->generation.valid(), "preload() during a load");
  auto& client = state_->client;
  const auto drainTo = [&](std::size_t level) {
    const auto deadline = Clock::now() + state_->workload.patience;
    while (client.outstanding() > level) {
      throwIfInterrupted();
      client.receive(Clock::now() + kLongestSleep);
      if (Clock::now() > deadline) client.giveUp();
    }
  };
  for (std::uint32_t key = 0; key < state_->workload.keys; ++key) {
    client.send(true, key, Clock::now());
    drainTo(kPreloadWindow);
  }
  drainTo(0);
  const auto result = std::exchange(client.result(), {});
  if (result.correct() != state_->workload.keys) {
    throw std::runtime_error("cannot store the keys in memcached: " + result.firstProblem);
  }
}

void LoadGenerator::start(const LoadProfile& profile) {
  WEFT_CHECK(!state_->generation.valid(), "start() before the last load's finish()");
  state_->stopping = false;
  makeRoom(state_->published.latenciesUs, profile);
  state_->generation = std::async(std::launch::async, &State::generate, state_.get(), profile);
}

bool LoadGenerator::done() const {
  return !state_->generation.valid() ||
         state_->generation.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

LoadResult LoadGenerator::take() {
  const std::lock_guard lock(state_->mutex);
  LoadResult taken = state_->published;
  clear(state_->published);
  return taken;
}

LoadResult LoadGenerator::finish() {
  WEFT_CHECK(state_->generation.valid(), "finish() without start()");
  while (state_->generation.wait_for(kLongestSleep) != std::future_status::ready) {
    throwIfInterrupted();
  }
  state_->generation.get();
  state_->publish();
  return take();
}

LoadResult LoadGenerator::stop() {
  state_->stopping = true;
  return finish();
}

}  // namespace weft::bench
