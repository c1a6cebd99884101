#include "results.h"

#include <algorithm>

#include "support/statistics.h"

namespace weft::bench {
namespace {

// The batches that were measured while the hypervisor had the two CPUs near each other, or those
// while it had them far apart. The report makes one of each, on the main thread.
class Placed {
 public:
  Placed(const std::vector<Batch>& all, const std::vector<std::string>& systems, bool near)
      : near_(near), systems_(systems) {
    std::ranges::copy_if(all, std::back_inserter(batches_), [near](const Batch& batch) {
      return (batch.storeFloor < kNearBelowNs) == near;
    });
  }

  bool isEmpty() const { return batches_.empty(); }
  std::string name() const { return near_ ? "near" : "far"; }

  void addComparison(Table& table) const {
    for (const auto& [floor, label] :
         {std::pair{&Batch::storeFloor, "F: a store, seen by the other CPU"},
          {&Batch::switchFloor, "S: a bare context switch"}}) {
      std::vector<Cell> row{name(), label, summarize(floors(kStaticWeft, floor)),
                            summarize(floors(kSharedWeft, floor))};
      row.resize(table.columns.size(), Figure());
      table.rows.push_back(row);
    }
    addRows(table, {{"create", "Create, until running"},
                    {"signal", "Signal"},
                    {"signal-parked", "Signal to a parked thread"},
                    {"signal-in-turn", "Signal to parked threads in turn"},
                    {"notify", "Condition notify"},
                    {"exit", "Exit turnaround"},
                    {"yield", "One-way yield"},
                    {"null-yield", "Null yield"}});
  }

  void addThroughput(Table& table) const {
    addRows(table, {{"fan-out", "(a) one creator, 1 µs each"}, {"chain", "(b) chains"}});
  }

  void addCrowding(Table& table) const {
    table.rows.push_back({name(), 0.0, value("signal"), value("signal")});
    for (const int others : kOtherThreads) {
      table.rows.push_back({name(), static_cast<double>(others),
                            value(crowdedSignalName(others, false)),
                            value(crowdedSignalName(others, true))});
    }
  }

  Panel comparisonPanel() const {
    Panel panel{.title = "CPUs " + name(),
                .yLabel = "ns",
                .logarithmic = true,
                .categories = {"create", "notify", "yield", "null-yield"}};
    for (const auto& system : systems_) {
      Series& series = panel.series.emplace_back(Series{system});
      for (const auto& caseName : panel.categories) {
        series.y.push_back(summarize(values(system, caseName)));
      }
    }
    return panel;
  }

  void addTargets(std::vector<Target>& targets) const {
    const auto add = [&](const char* figure, const Samples& ratios, double limit) {
      targets.push_back(atMost(name() + ": " + figure, summarize(ratios), limit));
    };
    const auto inF = [&](const std::string& name) { return ratios(name, &Batch::storeFloor); };
    add("Create / F", inF("create"), near_ ? 1.5 : 1.25);
    add("Signal / F", inF("signal"), near_ ? 1.25 : 1.05);
    add("Signal to a parked thread / F", inF("signal-parked"), 2.5);
    add("Signal to parked threads in turn / F", inF("signal-in-turn"), 2.5);
    add("Condition notify / F", inF("notify"), 1.6);
    add("Exit turnaround / F", inF("exit"), near_ ? 1.75 : 1.5);
    add("One-way yield / S", ratios("yield", &Batch::switchFloor), 6);
    add("Null yield / S", ratios("null-yield", &Batch::switchFloor), 2);

    Samples extra = inF(crowdedSignalName(55, false));
    for (double& ratio : extra) ratio -= median(inF("signal"));
    add("Extra for 55 blocked threads / F", extra, 1);
    add("Best peer's (a) / Weft's", bestPeerOverWeft("fan-out"), 1);
    add("Best peer's (b) / Weft's", bestPeerOverWeft("chain"), 1);
  }

 private:
  static constexpr std::size_t kFirstPeer = 2;

  Samples values(const std::string& system, const std::string& caseName) const {
    Samples samples;
    for (const Batch& batch : batches_) {
      if (batch.system == system && batch.caseName == caseName) samples.push_back(batch.value);
    }
    return samples;
  }

  Figure value(const std::string& caseName) const {
    return summarize(values(kStaticWeft, caseName));
  }

  Samples floors(const std::string& system, double Batch::*floor) const {
    Samples samples;
    for (const Batch& batch : batches_) {
      if (batch.system == system) samples.push_back(batch.*floor);
    }
    return samples;
  }

  Samples ratios(const std::string& caseName, double Batch::*floor) const {
    Samples samples;
    for (const Batch& batch : batches_) {
      if (batch.system == kStaticWeft && batch.caseName == caseName) {
        samples.push_back(batch.value / batch.*floor);
      }
    }
    return samples;
  }

  // Empty unless every peer was measured in this placement.
  Samples bestPeerOverWeft(const std::string& caseName) const {
    double best = 0;
    for (std::size_t peer = kFirstPeer; peer < systems_.size(); ++peer) {
      const Samples rates = values(systems_[peer], caseName);
      if (rates.empty()) return {};
      best = std::max(best, median(rates));
    }
    Samples samples = systems_.size() > kFirstPeer ? values(kStaticWeft, caseName) : Samples();
    for (double& rate : samples) rate = best / rate;
    return samples;
  }

  void addRows(Table& table,
               std::initializer_list<std::pair<const char*, const char*>> cases) const {
    for (const auto& [caseName, label] : cases) {
      auto& row = table.rows.emplace_back(std::vector<Cell>{name(), label});
      for (const auto& system : systems_) row.emplace_back(summarize(values(system, caseName)));
    }
  }

  const bool near_;
  const std::vector<std::string>& systems_;
  std::vector<Batch> batches_;
};

}  // namespace

void addResults(Report& report, const std::vector<Batch>& batches,
                const std::vector<std::string>& systems) {
  const Column placement{"placement", "CPUs"};
  Table latency{"latency_ns", "Table 7.2: ns", {placement, {"case", "Case"}}};
  Table throughput{"million_threads_per_second", "Figure 7.1: million threads/s", latency.columns};
  for (const auto& system : systems) {
    latency.columns.push_back({system, system, 1});
    throughput.columns.push_back({system, system, 2});
  }
  Table crowding{"signal_with_others",
                 "Figure 7.9: ns for a signal, with other threads blocked on the core",
                 {placement,
                  {"others", "Others"},
                  {"long_blocked_ns", "Blocked for long"},
                  {"just_blocked_ns", "Just blocked"}}};
  Plot plot{"latency", "Thread primitives"};
  for (const bool near : {true, false}) {
    const Placed placed(batches, systems, near);
    if (placed.isEmpty()) continue;
    placed.addComparison(latency);
    placed.addThroughput(throughput);
    placed.addCrowding(crowding);
    placed.addTargets(report.targets);
    plot.panels.push_back(placed.comparisonPanel());
  }
  report.tables = {latency, throughput, crowding};
  plot.columns = static_cast<int>(plot.panels.size());
  if (!plot.panels.empty()) report.plots = {plot};
}

}  // namespace weft::bench
