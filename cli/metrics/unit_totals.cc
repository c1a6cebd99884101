#include "metrics/unit_totals.h"

#include <algorithm>
#include <limits>

namespace weft::cli {
namespace {

using arbiter::ServerCounters;

// A counter that has fallen has started again from zero, as after an exec or under a new arbiter.
void addGrowth(std::uint64_t before, std::uint64_t now, std::uint64_t& sum) {
  sum = saturatingSum(sum, now >= before ? now - before : now);
}

bool hasStartedAgain(const ServerCounters& before, const ServerCounters& now) {
  return now.delayNanoseconds < before.delayNanoseconds ||
         !std::ranges::equal(before.delays, now.delays, std::less_equal()) ||
         !std::ranges::equal(before.departures, now.departures, std::less_equal());
}

// These counters start again together, so that a histogram's buckets stay in step with its sum.
void addGrowth(ServerCounters before, const ServerCounters& now, ServerCounters& sum) {
  if (hasStartedAgain(before, now)) before = {};
  addGrowth(before.delayNanoseconds, now.delayNanoseconds, sum.delayNanoseconds);
  for (std::size_t bucket = 0; bucket < now.delays.size(); ++bucket) {
    addGrowth(before.delays[bucket], now.delays[bucket], sum.delays[bucket]);
  }
  for (std::size_t cause = 0; cause < now.departures.size(); ++cause) {
    addGrowth(before.departures[cause], now.departures[cause], sum.departures[cause]);
  }
}

// Removes the entries that have been absent for too long, and then the oldest of too many.
template <typename Map>
void forgetAbsent(Map& entries, UnitTotals::Clock::time_point now) {
  std::erase_if(entries,
                [&](const auto& entry) { return now - entry.second.seen > UnitTotals::kMemory; });
  std::vector<typename Map::iterator> absent;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    if (entry->second.seen != now) absent.push_back(entry);
  }
  if (absent.size() <= UnitTotals::kMostAbsent) return;
  std::ranges::sort(absent, {}, [](const auto& entry) { return entry->second.seen; });
  absent.resize(absent.size() - UnitTotals::kMostAbsent);
  for (const auto& entry : absent) entries.erase(entry);
}

}  // namespace

UnitKey unitKeyOf(const arbiter::AppStatus& process) {
  const bool isSession = process.unit.starts_with("session-") && process.unit.ends_with(".scope");
  if (process.unit.empty() || isSession) return {.name = process.name};
  return {.unit = process.unit};
}

std::map<UnitKey, UnitTotals::Counts> UnitTotals::update(
    const std::vector<arbiter::AppStatus>& processes, Clock::time_point now) {
  std::map<UnitKey, Counts> present;
  for (const arbiter::AppStatus& process : processes) {
    const UnitKey key = unitKeyOf(process);
    Entry& last = processes_[process.pid];
    Entry& unit = units_[key];
    last.seen = unit.seen = now;

    addGrowth(last.counts.waitedNanoseconds, process.waitedNanoseconds,
              unit.counts.waitedNanoseconds);
    addGrowth(last.counts.shortNanoseconds, process.shortNanoseconds, unit.counts.shortNanoseconds);
    last.counts.waitedNanoseconds = process.waitedNanoseconds;
    last.counts.shortNanoseconds = process.shortNanoseconds;
    if (process.counters) {
      if (!unit.counts.server) unit.counts.server.emplace();
      // A new arbiter lists a process with zeros until its first report. That is no new start.
      if (*process.counters != ServerCounters{}) {
        addGrowth(last.counts.server.value_or(ServerCounters{}), *process.counters,
                  *unit.counts.server);
        last.counts.server = process.counters;
      }
    }
    present[key] = unit.counts;
  }
  forgetAbsent(processes_, now);
  forgetAbsent(units_, now);
  return present;
}

std::uint64_t saturatingSum(std::uint64_t first, std::uint64_t second) {
  return first + std::min(second, std::numeric_limits<std::uint64_t>::max() - first);
}

}  // namespace weft::cli
