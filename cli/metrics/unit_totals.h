#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "arbiter/control.h"

namespace weft::cli {

// What the metrics of a process are filed under. At most one of the three is set.
struct UnitKey {
  std::string unit;
  std::string name;
  arbiter::PodLabels pod;

  auto operator<=>(const UnitKey&) const = default;
};

// The process's pod and container, or else its unit, or else its name. A container gets a new scope
// at each restart. The scope of a login session does not count as a unit: it holds whatever was
// started by hand, and its number changes as a pid does.
UnitKey unitKeyOf(const arbiter::AppStatus& process);

// Adds up the counters of each unit's processes, from one status to the next. A sum keeps what a
// process had counted when that process ends, so it falls only at kMostReported. The collector of
// `weft metrics` owns it, and calls it under its lock.
class UnitTotals {
 public:
  using Clock = std::chrono::steady_clock;

  // A process or a unit that no status has listed for this long is forgotten. Until then it may
  // come back, as it does when the arbiter or the unit is restarted.
  static constexpr std::chrono::hours kMemory{1};
  // At most this many absent processes are remembered, and as many absent units.
  static constexpr std::size_t kMostAbsent = 4096;
  // A server can report any count at all, and beyond this one Prometheus could no longer add 1 to
  // it. A greater step is ignored, and a unit's sums start again rather than pass it.
  static constexpr std::uint64_t kMostReported = std::uint64_t{1} << 53;

  // The counters of one process, or the sums for one unit.
  struct Counts {
    // Nothing if no process has run under `weft run`.
    std::optional<arbiter::ServerCounters> server;
    std::uint64_t waitedNanoseconds = 0;
    std::uint64_t shortNanoseconds = 0;
  };

  // Adds what the processes have counted since the last call, and returns the sums for their units.
  std::map<UnitKey, Counts> update(const std::vector<arbiter::AppStatus>& processes,
                                   Clock::time_point now);

  // How many processes and units it remembers.
  std::size_t size() const { return processes_.size() + units_.size(); }

 private:
  // Counts, with the time of the last status that contributed to them.
  struct Entry {
    Counts counts;
    Clock::time_point seen;
  };

  std::map<pid_t, Entry> processes_;
  std::map<UnitKey, Entry> units_;
};

}  // namespace weft::cli
