#include "metrics/unit_totals.h"

#include <algorithm>
#include <functional>

namespace weft::cli {
namespace {

using arbiter::ServerCounters;

// A counter that has fallen has started again from zero, as it does under a new arbiter.
void addGrowth(std::uint64_t before, std::uint64_t now, std::uint64_t& sum) {
  sum += now >= before ? now - before : now;
}

bool hasStartedAgain(const ServerCounters& before, const ServerCounters& now) {
  return now.delayNanoseconds < before.delayNanoseconds ||
         !std::ranges::equal(before.delays, now.delays, std::less_equal()) ||
         !std::ranges::equal(before.departures, now.departures, std::less_equal());
}

std::uint64_t highestOf(const ServerCounters& counters) {
  return std::max({counters.delayNanoseconds, std::ranges::max(counters.delays),
                   std::ranges::max(counters.departures)});
}

// Applies `operation` to each counter of `first` and the same one of `second`.
template <typename Operation>
ServerCounters combine(ServerCounters first, const ServerCounters& second, Operation operation) {
  first.delayNanoseconds = operation(first.delayNanoseconds, second.delayNanoseconds);
  std::ranges::transform(first.delays, second.delays, first.delays.begin(), operation);
  std::ranges::transform(first.departures, second.departures, first.departures.begin(), operation);
  return first;
}

// These counters start again together, so that a histogram's buckets stay in step with its sum.
void addGrowth(const ServerCounters& before, const ServerCounters& now, ServerCounters& sum) {
  const ServerCounters growth =
      hasStartedAgain(before, now) ? now : combine(now, before, std::minus());
  if (highestOf(growth) > UnitTotals::kMostReported) return;
  sum = combine(sum, growth, std::plus());
  if (highestOf(sum) > UnitTotals::kMostReported) sum = growth;
}

// A new arbiter counts the past of the threads that are still there once more, so a lower reading
// is only a new baseline. It gives 0 for a process that it has not had the time to read.
void addWaiting(std::uint64_t& last, std::uint64_t now, std::uint64_t& sum) {
  if (now == 0) return;
  if (now > last) sum += now - last;
  last = now;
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
  if (process.labels != arbiter::PodLabels{}) return {.pod = process.labels};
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

    addWaiting(last.counts.waitedNanoseconds, process.waitedNanoseconds,
               unit.counts.waitedNanoseconds);
    addGrowth(last.counts.shortNanoseconds, process.shortNanoseconds, unit.counts.shortNanoseconds);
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

}  // namespace weft::cli
