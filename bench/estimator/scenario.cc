#include "estimator/scenario.h"

#include <cmath>

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

// Shares of the machine. The peak leaves room to work off a queue.
constexpr double kPeak = 0.7;
constexpr double kTrough = kPeak / 10;

void appendRamp(LoadProfile& profile, double from, double to, std::chrono::milliseconds duration) {
  constexpr auto kStair = 5ms;
  for (auto time = 0ms; time < duration; time += kStair) {
    profile.push_back({std::lerp(from, to, Seconds(time) / duration), kStair});
  }
}

// Slow enough for a rule that adds one core at a time to be settled at its end.
Trace warmedUpTo(std::string name, double load) {
  Trace trace{.name = std::move(name)};
  appendRamp(trace.load, 0, load, std::chrono::milliseconds(std::lround(10 * load)));
  trace.load.push_back({load, 300ms});
  trace.warmUp = durationOf(trace.load);
  return trace;
}

LoadProfile inRequests(LoadProfile profile, Seconds meanService) {
  for (LoadStep& step : profile) step.rate /= meanService.count();
  return profile;
}

}  // namespace

Trace rampTrace(int cores) {
  Trace trace = warmedUpTo("ramp", kTrough * cores);
  appendRamp(trace.load, kTrough * cores, kPeak * cores, 1s);
  appendRamp(trace.load, kPeak * cores, kTrough * cores, 1s);
  return trace;
}

Trace stepTrace(int cores) {
  Trace trace = warmedUpTo("step", kTrough * cores);
  trace.load.push_back({kTrough * cores, 250ms});
  trace.stepAt = durationOf(trace.load);
  trace.coresAfterStep = static_cast<int>(kPeak * cores) + 1;
  trace.load.push_back({kPeak * cores, 1250ms});
  trace.load.push_back({kTrough * cores, 500ms});
  return trace;
}

Trace burstTrace(int cores, std::chrono::milliseconds burst) {
  const double base = 0.2 * cores;
  Trace trace = warmedUpTo("bursts of " + std::to_string(burst.count()) + " ms", base);
  for (auto time = 0ms; time < 2s; time += 4 * burst) {
    trace.load.push_back({3 * base, burst});
    trace.load.push_back({base, 3 * burst});
  }
  return trace;
}

Trace steadyTrace(int cores, double share) {
  Trace trace =
      warmedUpTo("steady at " + std::to_string(std::lround(100 * share)) + "%", share * cores);
  trace.load.push_back({share * cores, 2s});
  trace.steady = true;
  return trace;
}

std::vector<Trace> standardTraces(int cores) {
  return {rampTrace(cores), stepTrace(cores), burstTrace(cores), steadyTrace(cores)};
}

Requests::Requests(const Scenario& scenario)
    : arrivals_(inRequests(scenario.trace.load, scenario.meanService), scenario.seed),
      random_(~scenario.seed),
      service_(1 / scenario.meanService.count()) {}

std::optional<Request> Requests::next() {
  const auto arrival = arrivals_.next();
  if (!arrival) return std::nullopt;
  return Request{*arrival, Seconds(service_(random_))};
}

}  // namespace weft::bench
