#include "estimator/simulation.h"

#include <algorithm>
#include <deque>

#include <queue>
#include <utility>

#include "daemon/decide/allocator.h"
#include "estimator/simulated_core.h"
#include "weft/core_policy.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kInterval = CorePolicy::kTickInterval;
// From the request to the core's first thread. It is under kInterval, so a grant is never revoked
// on its way.
constexpr Seconds kGrantDelay = 200us;

arbiter::Allocator allocatorOf(int cores) {
  arbiter::Topology topology;
  support::CpuList cpus;
  for (int cpu = 0; cpu < cores; ++cpu) {
    topology.push_back({.id = cpu, .core = cpu});
    cpus.push_back(cpu);
  }
  return {topology, cpus};
}

// The state of one simulated run: its cores, its requests and the events to come. simulate() owns
// it, and runs it on the caller's thread.
class Simulation {
 public:
  Simulation(const Scenario& scenario, Rule rule)
      : rule_(std::move(rule)),
        requests_(scenario),
        recorder_(scenario.trace),
        allocator_(allocatorOf(scenario.cores)),
        cores_(scenario.cores),
        random_(scenario.seed + 0x9e3779b97f4a7c15) {}

  Outcome run() {
    request(1);
    // The estimator's ticks are offset, so that they do not coincide with the trace's steps.
    events_.push({kInterval * std::uniform_real_distribution(1.0, 2.0)(random_), Event::kTick});
    while (const auto next = requests_.next()) {
      while (events_.top().time <= next->arrival) handleNextEvent();
      now_ = next->arrival;
      ++unfinished_;
      place(*next);
    }
    while (unfinished_ != 0) handleNextEvent();
    return recorder_.outcome();
  }

 private:
  struct Event {
    enum Kind { kTurnEnds, kGrant, kTick };

    Seconds time;
    Kind kind;
    int cpu = 0;

    // The order is reversed, so that a priority queue yields the earliest event first.
    bool operator<(const Event& other) const { return time.count() > other.time.count(); }
  };

  void handleNextEvent() {
    const Event event = events_.top();
    events_.pop();
    now_ = event.time;
    switch (event.kind) {
      case Event::kTurnEnds:
        return endTurn(event.cpu);
      case Event::kGrant:
        return grant(event.cpu);
      case Event::kTick:
        return tick();
    }
  }

  void place(const Request& request) {
    if (!backlog_.empty() || !tryPlace(request)) backlog_.push_back(request);
  }

  bool tryPlace(const Request& request) {
    const std::size_t size = held_.size();
    if (size == 0) return false;
    const std::uint64_t bits = random_();
    const std::size_t first = (bits >> 32) * size >> 32;
    const std::size_t offset = 1 + ((bits & 0xffffffff) * (size - 1) >> 32);
    int cpu = held_[first];
    const int other = held_[first + offset < size ? first + offset : first + offset - size];
    if (cores_[other].threads() < cores_[cpu].threads()) cpu = other;
    if (cores_[cpu].isFull()) {
      const auto free = std::ranges::find_if(held_, [&](int id) { return !cores_[id].isFull(); });
      if (free == held_.end()) return false;
      cpu = *free;
    }
    add(cpu, request);
    return true;
  }

  void add(int cpu, const Request& request) {
    cores_[cpu].add(request);
    if (!cores_[cpu].isRunning()) beginTurn(cpu);
  }

  // While there is a backlog, no other core has room.
  void fillFromBacklog(int cpu) {
    for (; !backlog_.empty() && !cores_[cpu].isFull(); backlog_.pop_front()) {
      add(cpu, backlog_.front());
    }
  }

  void beginTurn(int cpu) { events_.push({cores_[cpu].beginTurn(now_), Event::kTurnEnds, cpu}); }

  void endTurn(int cpu) {
    recorder_.requestEnded(cores_[cpu].endTurn(now_).arrival, now_);
    --unfinished_;
    if (!isAllocated(cpu)) return release(cpu);
    if (cores_[cpu].threads() != 0) beginTurn(cpu);
    fillFromBacklog(cpu);
  }

  void tick() {
    events_.push({now_ + kInterval, Event::kTick});
    SimulatedCore::Reading total;
    for (SimulatedCore& core : cores_) {
      const auto reading = core.read(now_, kInterval);
      total.busy += reading.busy;
      total.weighted += reading.weighted;
    }
    countHeldTime();
    const int wanted = rule_({.interval = CorePolicy::kTickInterval,
                              .cores = static_cast<int>(held_.size()),
                              .utilization = total.busy / kInterval,
                              .loadFactor = total.weighted / std::exchange(heldTime_, {})});
    request(std::max(wanted, 1));
  }

  void request(int count) {
    arbiter::Demand demand;
    demand.request.coresByPriority[arbiter::kDefaultPriority] = count;
    allocator_.allocate({&demand, 1}, allocation_);
    for (int cpu = 0; cpu < std::ssize(cores_); ++cpu) {
      const bool held = std::ranges::find(held_, cpu) != held_.end();
      if (!held && isAllocated(cpu)) events_.push({now_ + kGrantDelay, Event::kGrant, cpu});
      if (held && !isAllocated(cpu) && !cores_[cpu].isRunning()) release(cpu);
    }
  }

  bool isAllocated(int cpu) const { return allocation_[cpu].app != arbiter::Assignment::kNobody; }

  void grant(int cpu) {
    countHeldTime();
    held_.push_back(cpu);
    recorder_.coresChanged(static_cast<int>(held_.size()), now_);
    fillFromBacklog(cpu);
  }

  void release(int cpu) {
    countHeldTime();
    std::erase(held_, cpu);
    recorder_.coresChanged(static_cast<int>(held_.size()), now_);
    for (const Request& request : cores_[cpu].evict()) place(request);
  }

  void countHeldTime() {
    heldTime_ += static_cast<double>(held_.size()) * (now_ - std::exchange(countedUntil_, now_));
  }

  Rule rule_;
  Requests requests_;
  Recorder recorder_;
  arbiter::Allocator allocator_;
  arbiter::Allocation allocation_;
  // Indexed by CPU.
  std::vector<SimulatedCore> cores_;
  std::vector<int> held_;
  std::deque<Request> backlog_;
  std::priority_queue<Event> events_;
  std::mt19937_64 random_;
  Seconds now_{};
  std::int64_t unfinished_ = 0;
  // Summed over the cores, from the last tick until `countedUntil_`.
  Seconds heldTime_{};
  Seconds countedUntil_{};
};

}  // namespace

Outcome simulate(const Scenario& scenario, Rule rule) {
  return Simulation(scenario, std::move(rule)).run();
}

}  // namespace weft::bench
