#include "decisions/timing.h"

#include <array>
#include <list>
#include <memory>
#include <numeric>
#include <utility>

#include "daemon/decide/broker.h"

namespace weft::bench {
namespace {

using arbiter::Broker;
using support::CpuList;

constexpr int kCpus = 256;

CpuList cpusFrom(int first) {
  CpuList cpus(kCpus - first);
  std::iota(cpus.begin(), cpus.end(), first);
  return cpus;
}

// The wishes of a mix as they change, and a stopwatch for the decisions about them. One timing owns
// it, and calls it from one thread.
class Script {
 public:
  Script(const Mix& mix, unsigned seed)
      : mix_(mix), random_(seed), clutter_(mix.coldCaches ? kClutterBytes : 0) {
    for (int app = 0; app < kMixApps; ++app) wishes_.push_back(mix.draw(app, random_));
    if (mix.change == Mix::Change::kWholeMachine) wishes_[0] = {.threads = kCpus};
  }

  const Wish& wishOf(int app) const { return wishes_[app]; }

  // Changes one application's request, and returns its index.
  int change() {
    if (mix_.change == Mix::Change::kWholeMachine) {
      std::uint32_t& cores = wishes_[0].request.coresByPriority.front();
      cores = cores == 0 ? kCpus : 0;
      return 0;
    }
    const auto app = static_cast<int>(random_() % kMixApps);
    wishes_[app] = mix_.draw(app, random_);
    return app;
  }

  template <typename Decide>
  void time(Decide decide) {
    for (std::size_t byte = 0; byte < clutter_.size(); byte += kCacheLine) ++clutter_[byte];
    const auto start = Clock::now();
    decide();
    micros.push_back(1e6 * Seconds(Clock::now() - start).count());
  }

  Samples micros;

 private:
  // Twice the last-level cache that one core of a large server can use.
  static constexpr std::size_t kClutterBytes = 64 << 20;
  static constexpr std::size_t kCacheLine = 64;

  const Mix& mix_;
  std::mt19937 random_;
  std::vector<Wish> wishes_;
  std::vector<unsigned char> clutter_;
};

arbiter::Demand demandOf(const Wish& wish) {
  return {.request = wish.request,
          .account = wish.user,
          .accountLimit = wish.userLimit,
          .group = wish.group,
          .groupLimit = wish.groupLimit};
}

// A broker and stand-ins for its applications, on simulated time. One timing owns it, and calls it
// from one thread. Each method that changes something also has the broker settle.
class Crowd {
 public:
  Crowd() { broker.setMachine(largeMachine(), cpusFrom(0), {0}); }

  // Apart from the application's threads, which the arbiter hears of one at a time.
  void arrive(int index, const Wish& wish) {
    App& app = *(apps_[index] = std::make_unique<App>());
    app.user = static_cast<uid_t>(wish.user);
    app.rights.maxCores = wish.userLimit;
    app.request = wish.request;
    app.keepsCores = wish.keepsCores;
    broker.addApp(app);
    if (wish.group >= 0) broker.setGroup(app, wish.group + 1, wish.groupLimit);
    broker.settle(now_);
  }

  void startThreads(int index, int count) {
    App& app = *apps_[index];
    while (count-- > 0) broker.threadBlocked(app, app.threads.emplace_back(*this, app), now_);
    broker.settle(now_);
  }

  void depart(int index) {
    App& app = *apps_[index];
    for (Thread& thread : app.threads) broker.removeThread(thread, now_);
    broker.removeApp(app);
    broker.settle(now_);
  }

  void ask(int index, const arbiter::CoreRequest& request) {
    apps_[index]->request = request;
    broker.demandsChanged();
    broker.settle(now_);
  }

  bool isAnyCoreWantedBack() const { return !asked_.empty(); }

  // Long enough for the broker to preempt, and to return unused cores to the unmanaged work.
  void passTime() {
    now_ += Broker::Timeouts{}.release;
    broker.settle(now_);
  }

  // The threads do what they have been asked to, until the broker has nothing more to ask.
  void comply() {
    while (!asked_.empty() || !toKeep_.empty()) {
      for (Thread* thread : std::exchange(toKeep_, {})) broker.keepCore(*thread, true);
      for (Thread* thread : std::exchange(asked_, {})) {
        broker.threadBlocked(thread->app, *thread, now_);
      }
      broker.settle(now_);
    }
  }

  int coresHeld() const { return coresHeld_; }

  Broker broker{[](const CpuList&) {}};

 private:
  struct App;

  struct Thread final : Broker::Thread {
    Thread(Crowd& within, App& owner) : crowd(within), app(owner) {}

    void prepare(int /*cpu*/) override {}
    void wakeEarly() override {}
    Outcome grant(int /*cpu*/, bool /*lent*/) override {
      ++crowd.coresHeld_;
      if (app.keepsCores) crowd.toKeep_.push_back(this);
      return Outcome::kGranted;
    }
    void completeGrant() override {}
    void setEmptied(bool /*emptied*/) override {}
    void endGrant() override { --crowd.coresHeld_; }
    void askToRelease() override { crowd.asked_.push_back(this); }
    void moveToReserved() override {}
    void preempt() override {}

    Crowd& crowd;
    App& app;
  };

  struct App : Broker::App {
    bool keepsCores = false;
    std::list<Thread> threads;
  };

  // Each application and each thread has its own place on the heap, as in the daemon.
  std::array<std::unique_ptr<App>, kMixApps> apps_;
  std::vector<Thread*> asked_;
  std::vector<Thread*> toKeep_;
  int coresHeld_ = 0;
  arbiter::TimePoint now_ = arbiter::TimePoint{} + std::chrono::hours(1);
};

}  // namespace

Samples timeAllocator(const Mix& mix, int changes, unsigned seed) {
  Script script(mix, seed);
  arbiter::Allocator allocator(largeMachine(), cpusFrom(1));
  std::vector<arbiter::Demand> demands(kMixApps);
  for (int app = 0; app < kMixApps; ++app) demands[app] = demandOf(script.wishOf(app));
  arbiter::Allocation allocation;
  allocator.allocate(demands, allocation);

  for (int done = 0; done < changes; ++done) {
    const int app = script.change();
    demands[app] = demandOf(script.wishOf(app));
    script.time([&] { allocator.allocate(demands, allocation); });
  }
  return script.micros;
}

BrokerTimings timeBroker(const Mix& mix, int changes, unsigned seed) {
  Script script(mix, seed);
  Crowd crowd;
  for (int app = 0; app < kMixApps; ++app) {
    crowd.arrive(app, script.wishOf(app));
    crowd.startThreads(app, script.wishOf(app).threads);
    crowd.comply();
  }

  const std::uint64_t grantsBefore = crowd.broker.grants();
  double coresHeld = 0;
  for (int done = 0; done < changes; ++done) {
    const int app = script.change();
    const Wish& wish = script.wishOf(app);
    if (mix.change == Mix::Change::kReplacement) {
      script.time([&] { crowd.depart(app); });
      crowd.comply();
      script.time([&] { crowd.arrive(app, wish); });
      crowd.startThreads(app, wish.threads);
    } else {
      script.time([&] { crowd.ask(app, wish.request); });
    }
    if (mix.change == Mix::Change::kRequestAndForce && crowd.isAnyCoreWantedBack()) {
      script.time([&] { crowd.passTime(); });
    }
    crowd.comply();
    crowd.passTime();
    crowd.comply();
    coresHeld += crowd.coresHeld();
  }
  return {.micros = script.micros,
          .coresHeld = coresHeld / changes,
          .grants = static_cast<double>(crowd.broker.grants() - grantsBefore) / changes,
          .preemptions = static_cast<double>(crowd.broker.forcedReleases()) / changes};
}

}  // namespace weft::bench
