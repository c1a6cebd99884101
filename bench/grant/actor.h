// The processes that want the core, and those that are in its way.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "bench/vocabulary.h"
#include "grant/shared.h"
#include "weft/arbiter/core_source.h"

namespace weft::bench {

// An application, in a process of its own, with one thread that asks for a core and one that runs
// on it. The grant experiment owns this handle to it, and calls it from its main thread.
class Actor {
 public:
  using Connect = std::function<std::unique_ptr<arbiter::CoreSource>()>;

  // Calls `connect` in a new process. All functions throw if that process stalls.
  Actor(const Connect& connect, int priority, int cpu);

  // Takes the core, and takes it back whenever it can; or stops doing so.
  void hold(bool wanted);

  // Times `count` requests, in µs. Each starts after `pause`, and with `rival` on the core if
  // given. The rival must have been made before this actor.
  Samples measure(int count, Clock::duration pause, const Actor* rival);

 private:
  static constexpr int kMostSamples = 256;

  struct State {
    // From the parent. No samples means a call of hold().
    Bell ordered;
    int count = 0;
    bool wanted = false;
    Clock::duration pause{};
    const State* rival = nullptr;

    std::atomic<bool> done = false;
    std::array<double, kMostSamples> samples{};

    // From the thread that runs on the core.
    Bell arrived;
    Clock::time_point arrivedAt;
    std::atomic<bool> onCore = false;
    std::atomic<bool> misplaced = false;
  };

  void serve(arbiter::CoreSource& source, int priority, int cpu);
  void await();

  Shared<State> state_;
  Fork process_;
};

// An unmanaged process whose threads sleep, or else spin. The grant experiment owns this handle to
// it, and calls it from its main thread.
class Bystander {
 public:
  // Calls `join` in a new process.
  Bystander(const std::function<void()>& join, int threads);
  void setBusy(bool busy);
  pid_t pid() const { return process_.pid(); }

 private:
  struct State {
    Bell start;
    std::atomic<bool> ready = false;
    std::atomic<bool> busy = false;
  };

  const int threads_;
  Shared<State> state_;
  Fork process_;
};

}  // namespace weft::bench
