#include "grant/actor.h"

#include <sched.h>

#include <stdexcept>
#include <thread>

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

// The parent polls so seldom that it hardly disturbs a measurement.
constexpr auto kParentsPoll = 20ms;

void awaitFlag(const std::atomic<bool>& flag) {
  if (!waitUntil([&] { return flag.load(); }, 30s, kParentsPoll)) {
    throw std::runtime_error("a process of the experiment has stalled or ended");
  }
}

void sleepUntil(const std::atomic<bool>& flag, bool value) {
  while (flag != value) std::this_thread::sleep_for(50us);
}

}  // namespace

Actor::Actor(const Connect& connect, int priority, int cpu)
    : process_([&] { serve(*connect(), priority, cpu); }) {
  // The first grant also waits for the thread to be registered.
  hold(true);
  hold(false);
}

void Actor::serve(arbiter::CoreSource& source, int priority, int cpu) {
  State& state = *state_;
  std::atomic<bool> timing = false;
  std::thread([&] {
    while (source.blockUntilCoreAvailable()) {
      state.arrivedAt = Clock::now();
      if (::sched_getcpu() != cpu) state.misplaced = true;
      state.onCore = true;
      if (timing.exchange(false)) state.arrived.ring();
      while (!source.mustReleaseCore()) continue;
      state.onCore = false;
    }
  }).detach();

  arbiter::CoreRequest one;
  one.coresByPriority[priority] = 1;
  for (;; state.done = true) {
    state.ordered.wait();
    for (int index = 0; index < state.count; ++index) {
      if (state.rival != nullptr) sleepUntil(state.rival->onCore, true);
      std::this_thread::sleep_for(state.pause);
      timing = true;
      const auto start = Clock::now();
      source.setRequestedCores(one);
      state.arrived.wait();
      state.samples[index] = inMicros(state.arrivedAt - start);
      source.setRequestedCores({});
      sleepUntil(state.onCore, false);
    }
    source.setRequestedCores(state.wanted ? one : arbiter::CoreRequest{});
    sleepUntil(state.onCore, state.wanted);
  }
}

void Actor::await() {
  state_->done = false;
  state_->ordered.ring();
  awaitFlag(state_->done);
  if (state_->misplaced) throw std::runtime_error("a thread woke on another CPU than its core");
}

void Actor::hold(bool wanted) {
  if (state_->done && state_->wanted == wanted) return;
  state_->count = 0;
  state_->wanted = wanted;
  await();
}

Samples Actor::measure(int count, Clock::duration pause, const Actor* rival) {
  WEFT_CHECK(count <= kMostSamples && !state_->wanted, "too many samples, or the core is held");
  state_->count = count;
  state_->pause = pause;
  state_->rival = rival != nullptr ? &*rival->state_ : nullptr;
  await();
  return {state_->samples.begin(), state_->samples.begin() + count};
}

Bystander::Bystander(const std::function<void()>& join, int threads)
    : threads_(threads), process_([&] {
        const auto work = [&state = *state_] {
          for (;;) {
            state.start.wait();
            while (state.busy) continue;
          }
        };
        join();
        for (int index = 1; index < threads; ++index) std::thread(work).detach();
        state_->ready = true;
        work();
      }) {
  awaitFlag(state_->ready);
}

void Bystander::setBusy(bool busy) {
  if (state_->busy.exchange(busy) || !busy) return;
  for (int index = 0; index < threads_; ++index) state_->start.ring();
}

}  // namespace weft::bench
