// Whether a grant slows down with the number of pods that have to leave the core.
#include <unistd.h>

#include <list>
#include <stdexcept>
#include <thread>

#include "arbiter/control.h"
#include "bench/experiment.h"
#include "bench/rounds.h"
#include "daemon/os/hierarchy.h"
#include "grant/actor.h"
#include "testbed/scoped_arbiter.h"
#include "weft/arbiter/client.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using support::CpuList;

constexpr std::array kPodCounts = {3, 100};
constexpr int kThreadsPerPod = 4;

struct Case {
  const char* name;
  Clock::duration pause;
  int samples;
};

// The shorter pause ends while the arbiter is still giving the core back to the pods.
constexpr std::array kCases = {Case{"back to back", 300us, 50}, Case{"after quiet", 100ms, 3}};

// A plain cgroup with every CPU. A Node owns it, and the main thread calls it.
class Cgroup {
 public:
  Cgroup(const arbiter::Hierarchy& hierarchy, std::string name)
      : hierarchy_(hierarchy), name_(std::move(name)) {
    hierarchy_.create(name_);
  }
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  // The arbiter needs a moment to remove what it has made in here.
  ~Cgroup() {
    for (int tries = 0; tries < 1000 && !hierarchy_.remove(name_); ++tries) {
      std::this_thread::sleep_for(2ms);
    }
  }

 private:
  const arbiter::Hierarchy& hierarchy_;
  const std::string name_;
};

// An arbiter with one core to grant, an application, and so many pods whose threads sleep. Each pod
// is a cgroup that the arbiter has to narrow by itself, as it does those that share a QoS class
// with the application. The experiment owns it, and calls it from its main thread.
class Node {
 public:
  Node(const arbiter::Hierarchy& hierarchy, int pods, int core)
      : core_(core), arbiter_("return_delay_ms = 0\n" + ScopedArbiter::granting({core})) {
    const std::string top = "/" + arbiter_.scope() + "-kubepods";
    cgroups_.emplace_front(hierarchy, top);
    cgroups_.emplace_front(hierarchy, top + "/burstable");
    for (int number = 0; number < pods; ++number) {
      const std::string pod = top + "/burstable/pod" + std::to_string(number);
      const std::string container = pod + "/container";
      cgroups_.emplace_front(hierarchy, pod);
      cgroups_.emplace_front(hierarchy, container);
      const auto join = [&] {
        if (!hierarchy.moveProcess(::getpid(), container)) support::throwErrno("cannot join a pod");
        arbiter::joinUnmanaged(arbiter_.socket());
      };
      pods_.emplace_back(join, kThreadsPerPod);
    }
    asker_.emplace([&] { return arbiter::connect({.socket = arbiter_.socket()}); },
                   arbiter::kDefaultPriority, core);
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() {
    asker_.reset();
    pods_.clear();
    arbiter_.process().stop();
    // The children were put in front of their parents.
    while (!cgroups_.empty()) cgroups_.pop_front();
  }

  std::size_t pods() const { return pods_.size(); }

  Samples timeGrants(const Case& chosen) {
    return asker_->measure(chosen.samples, chosen.pause, nullptr);
  }

  // From a request until no pod may use the core any longer, in µs. The request comes from this
  // process's child, which watches the pods from the core.
  double timeEmptying() {
    const Shared<std::atomic<double>> result;
    const Fork watcher([&] {
      const auto source = arbiter::connect({.socket = arbiter_.socket()});
      Bell arrived;
      Clock::time_point emptiedAt;
      std::thread([&] {
        while (source->blockUntilCoreAvailable()) {
          for (const Bystander& pod : pods_) {
            while (std::ranges::binary_search(support::getAffinity(pod.pid()), core_)) continue;
          }
          emptiedAt = Clock::now();
          arrived.ring();
          while (!source->mustReleaseCore()) continue;
        }
      }).detach();
      sleepFor(100ms);
      const auto start = Clock::now();
      source->setRequestedCores({.coresByPriority = {1}});
      arrived.wait();
      *result = inMicros(emptiedAt - start);
      ::_exit(0);
    });
    if (!waitUntil([&] { return *result > 0; }, 30s, 50ms)) {
      throw std::runtime_error("the pods have not left the core");
    }
    return *result;
  }

 private:
  const int core_;
  ScopedArbiter arbiter_;
  std::list<Cgroup> cgroups_;
  std::list<Bystander> pods_;
  std::optional<Actor> asker_;
};

struct Timings {
  std::array<Samples, kCases.size()> grants;
  Samples emptying;
};

Report run(const Effort& effort) {
  const CpuList cpus = requireCpus(2);
  requireArbiter();
  const arbiter::Hierarchy hierarchy;
  Node small(hierarchy, kPodCounts[0], cpus.back());
  Node large(hierarchy, effort.quick ? 2 * kPodCounts[0] : kPodCounts[1], cpus.back());

  std::array<Timings, kPodCounts.size()> timings;
  runShuffledRounds(effort.rounds, timings.size(), [&](std::size_t index) {
    Node& node = index == 0 ? small : large;
    for (std::size_t chosen = 0; chosen < kCases.size(); ++chosen) {
      const Samples taken = node.timeGrants(kCases[chosen]);
      Samples& all = timings[index].grants[chosen];
      all.insert(all.end(), taken.begin(), taken.end());
    }
    timings[index].emptying.push_back(node.timeEmptying());
  });

  const auto& [few, many] = timings;
  const std::string fewPods = std::to_string(small.pods()) + " pods";
  const std::string manyPods = std::to_string(large.pods()) + " pods";
  Table table{"pods",
              "From the request for a core",
              {{"case", "Until"}, {"few_us", fewPods + ", µs"}, {"many_us", manyPods + ", µs"}}};
  Report report;
  const std::string figure = "grant with " + manyPods + " / with " + fewPods + ", ";
  for (std::size_t chosen = 0; chosen < kCases.size(); ++chosen) {
    const std::string name = kCases[chosen].name;
    table.rows.push_back({"running on the core, " + name, summarize(few.grants[chosen]),
                          summarize(many.grants[chosen])});
    report.targets.push_back(atMost(
        figure + name, summarize(ratios(many.grants[chosen], median(few.grants[chosen]))), 2));
  }
  table.rows.push_back(
      {"no pod may use the core, after quiet", summarize(few.emptying), summarize(many.emptying)});
  report.tables = {table};
  report.notes = {effort.describe() + " The samples are single grants. Quiet lasts 100 ms.",
                  "Each pod has a cgroup of its own and " + std::to_string(kThreadsPerPod) +
                      " sleeping threads, and costs the arbiter one write."};
  return report;
}

}  // namespace

Experiment podsExperiment() {
  return {.name = "pods",
          .summary = "A grant beside 3 pods and beside 100 (needs root)",
          .defaultRounds = 15,
          .run = run};
}

}  // namespace weft::bench
