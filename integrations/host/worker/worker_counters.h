#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "arbiter/control.h"

namespace weft::host {

using arbiter::Departure;

// One worker's part of the process's arbiter::ServerCounters. Only that worker counts, so it needs
// no locked instruction. Any thread may call addTo().
class WorkerCounters {
 public:
  void countDelay(std::chrono::nanoseconds delay) {
    const auto& bounds = arbiter::kDelayBoundsUs;
    const auto* const bound = std::ranges::find_if(
        bounds, [&](std::uint32_t micros) { return delay <= std::chrono::microseconds(micros); });
    add(delays_[bound - bounds.begin()], 1);
    add(delayNanoseconds_, delay.count());
  }

  void countDeparture(Departure cause) { add(departures_[static_cast<std::size_t>(cause)], 1); }

  void addTo(arbiter::ServerCounters& totals) const {
    for (std::size_t index = 0; index < delays_.size(); ++index) {
      totals.delays[index] += delays_[index];
    }
    totals.delayNanoseconds += delayNanoseconds_;
    for (std::size_t index = 0; index < departures_.size(); ++index) {
      totals.departures[index] += departures_[index];
    }
  }

 private:
  using Count = std::atomic<std::uint64_t>;

  static void add(Count& count, std::uint64_t amount) {
    count.store(count.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }

  std::array<Count, arbiter::kDelayBoundsUs.size() + 1> delays_{};
  Count delayNanoseconds_{0};
  std::array<Count, arbiter::kDepartureNames.size()> departures_{};
};

}  // namespace weft::host
