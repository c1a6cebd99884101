#include "floors.h"

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <memory>
#include <thread>
#include <vector>

#include "bench/vocabulary.h"
#include "testbed/placement.h"

namespace weft::bench {

using namespace peers;

double measureStoreFloor(const StartElsewhere& start) {
  // A line's latency depends on which slice of the cache it belongs to, so use many.
  struct alignas(128) Line {
    std::atomic<bool> stored = false;
  };
  std::vector<Line> lines(256);
  Stamp seen;
  const auto finish = start([&] {
    for (const Line& line : lines) {
      while (!line.stored.load(std::memory_order_acquire)) {
      }
      seen.set();
    }
  });
  Samples samples;
  samples.reserve(lines.size());
  for (Line& line : lines) {
    spinFor(2us);
    const auto begin = peers::Clock::now();
    line.stored.store(true, std::memory_order_release);
    samples.push_back(nanoseconds(seen.await() - begin));
  }
  finish();
  return median(samples);
}

double measureStoreFloor(int cpuA, int cpuB) {
  const ScopedPlacement here({.cpu = cpuA});
  return measureStoreFloor([cpuB](const std::function<void()>& body) {
    // The thread inherits this, and so never competes for the caller's CPU.
    const ScopedPlacement there({.cpu = cpuB});
    return [thread = std::make_shared<std::thread>(body)] { thread->join(); };
  });
}

std::optional<double> steadyFloor(double before, double after) {
  constexpr double kTolerance = 1.25;
  if (std::max(before, after) > kTolerance * std::min(before, after)) return std::nullopt;
  return (before + after) / 2;
}

double measureSwitchFloor(peers::Clock::duration duration) {
  namespace context = boost::context::detail;
  std::vector<std::byte> stack(std::size_t{64} * 1024);
  context::fcontext_t other = context::make_fcontext(
      stack.data() + stack.size(), stack.size(), [](context::transfer_t from) {
        for (;;) from = context::jump_fcontext(from.fctx, nullptr);
      });
  const auto thereAndBack = [&] { other = context::jump_fcontext(other, nullptr).fctx; };
  return nanosecondsPerCall(duration, thereAndBack) / 2;
}

}  // namespace weft::bench
