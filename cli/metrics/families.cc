#include "metrics/families.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "view/applications.h"
#include "view/cpu_states.h"

namespace weft::cli {
namespace {

using arbiter::AppStatus;
using prometheus::MetricFamily;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Builds the metric families of one scrape. It lives within one call of metricsOf().
class Families {
 public:
  // Starts a family: of counters if `name` ends as theirs must, else of gauges.
  Families& begin(const std::string& name, const std::string& help) {
    using prometheus::MetricType;
    families_.push_back(
        {.name = name,
         .help = help,
         .type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    return *this;
  }

  void beginHistogram(const std::string& name, const std::string& help) {
    families_.push_back({.name = name, .help = help, .type = prometheus::MetricType::Histogram});
  }

  // Adds to the last family.
  void add(prometheus::ClientMetric::Histogram histogram, Labels labels) {
    auto& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.histogram = std::move(histogram);
  }
  template <typename Number>
  void add(Number value, Labels labels = {}) {
    auto& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }
  template <typename Number>
  void add(std::optional<Number> value, Labels labels) {
    if (value) add(*value, std::move(labels));
  }

  std::vector<MetricFamily> take() {
    std::erase_if(families_, [](const MetricFamily& family) { return family.metric.empty(); });
    return std::move(families_);
  }

 private:
  std::vector<MetricFamily> families_;
};

Labels withPod(Labels labels, const arbiter::PodLabels& pod) {
  if (!pod.podNamespace.empty()) labels.push_back({"namespace", pod.podNamespace});
  if (!pod.pod.empty()) labels.push_back({"pod", pod.pod});
  if (!pod.container.empty()) labels.push_back({"container", pod.container});
  return labels;
}

// Outside a pod, these are the labels of release 0.1.0. One more would make every series a new one.
Labels labelsOf(const AppStatus& app) {
  return withPod(
      {{"name", app.name}, {"pid", std::to_string(app.pid)}, {"uid", std::to_string(app.uid)}},
      app.labels);
}

Labels labelsOf(const UnitKey& key) {
  if (key.pod != arbiter::PodLabels{}) return withPod({}, key.pod);
  return {key.unit.empty() ? Labels::value_type{"name", key.name}
                           : Labels::value_type{"unit", key.unit}};
}

Labels labelsOf(const UnitKey& key, const std::string& label, std::string_view value) {
  Labels labels = labelsOf(key);
  labels.push_back({label, std::string(value)});
  return labels;
}

double inSeconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

// Prometheus drops the samples of a series that a scrape has twice, so a pid counts only once.
std::vector<AppStatus> withDistinctPids(std::vector<AppStatus> apps) {
  std::set<pid_t> pids;
  std::erase_if(apps, [&](const AppStatus& app) { return !pids.insert(app.pid).second; });
  return apps;
}

void addMachine(Families& families, const arbiter::Status& status) {
  families.begin("weft_cpus", "CPUs that the arbiter governs, by state.");
  const auto states = cpuStatesOf(status);
  for (const std::string name : CpuState::kNames) {
    const auto inState = [&](const auto& entry) { return entry.second.name() == name; };
    families.add(std::ranges::count_if(states, inState), {{"state", name}});
  }
  families.begin("weft_warnings", "Reasons why granted cores are not exclusive at present.")
      .add(status.warnings.size());
  families.begin("weft_omitted_processes", "Processes for which the arbiter's status had no room.")
      .add(status.omittedApps);
  families.begin("weft_grants_total", "Cores granted.").add(status.grants);
  families
      .begin("weft_forced_preemptions_total", "Cores taken from threads that kept them too long.")
      .add(status.forcedReleases);
  families.begin("weft_repairs_total", "Changes to cpusets by other writers that were put right.")
      .add(status.repairs);
  // It is zero only if the arbiter is too old to count it.
  if (status.leftToBatchNanoseconds > 0) {
    families
        .begin("weft_left_to_batch_core_seconds_total",
               "CPU time that applications did not take, summed over the CPUs.")
        .add(inSeconds(status.leftToBatchNanoseconds));
  }
}

// An arbiter gives a mode only for a registered process, and one that gives no state lists no
// other.
bool hasRuntime(const AppStatus& app) { return app.mode || !app.state; }

void addApps(Families& families, std::vector<AppStatus> apps) {
  std::erase_if(apps, std::not_fn(hasRuntime));
  const auto each = [&](const std::string& name, const std::string& help, auto valueOf) {
    families.begin(name, help);
    for (const AppStatus& app : apps) families.add(std::invoke(valueOf, app), labelsOf(app));
  };
  const auto reported = [](auto field, double unit = 1) {
    return [=](const AppStatus& app) {
      return app.load ? std::optional(static_cast<double>(*app.load.*field) / unit) : std::nullopt;
    };
  };
  each("weft_app_demand_cores", "Cores that the application would use, were there no limit.",
       &AppStatus::demandCores);
  each("weft_app_requested_cores", "Cores that it asks the arbiter for.",
       &AppStatus::requestedCores);
  each("weft_app_granted_cores", "Cores that it holds, lent ones included.",
       [](const AppStatus& app) { return app.cpus.size(); });
  each("weft_app_lent_cores", "Cores that it holds, and that others use while it sleeps.",
       [](const AppStatus& app) { return app.lentCpus.size(); });
  each("weft_app_priority", "The best priority at which it is served; 0 is first.",
       &AppStatus::priority);
  each("weft_app_utilization_ratio", "The busy share of its cores' recent time, by its own report.",
       reported(&arbiter::AppLoad::utilization));
  each("weft_app_load_factor", "Runnable threads per core in recent time, by its own report.",
       reported(&arbiter::AppLoad::loadFactor));
  each("weft_app_busy_seconds_total", "Time spent on work, without polling, by its own report.",
       reported(&arbiter::AppLoad::busyNanoseconds, 1e9));
  each("weft_app_grants_total", "Cores granted to it.", &AppStatus::grants);
  each("weft_app_forced_preemptions_total", "Cores that had to be taken from it.",
       &AppStatus::forcedReleases);

  families.begin("weft_app_protection",
                 "1, with its mode and the way in which its threads are protected.");
  for (const AppStatus& app : apps) {
    if (!app.mode || !app.protection) continue;
    Labels labels = labelsOf(app);
    labels.push_back({"mode", nameOf(*app.mode)});
    labels.push_back({"protection", nameOf(*app.protection)});
    families.add(1, std::move(labels));
  }

  families.begin("weft_app_unmet_cores",
                 "Its demand less the cores that it holds, with the reason.");
  for (const AppStatus& app : apps) {
    if (app.shortfall == arbiter::Shortfall::kNone) continue;
    Labels labels = labelsOf(app);
    labels.push_back({"reason", nameOf(app.shortfall)});
    families.add(app.demandCores - std::ssize(app.cpus), std::move(labels));
  }
}

// Every process must have a state.
void addStates(Families& families, const std::vector<AppStatus>& apps) {
  using ByState = std::array<int, arbiter::kStateNames.size()>;
  const auto count = [](const AppStatus& app, std::map<UnitKey, ByState>& units) {
    ++units[unitKeyOf(app)][static_cast<std::size_t>(*app.state)];
  };
  std::map<UnitKey, ByState> applications;
  for (const Application& application : applicationsOf({.apps = apps})) {
    count(application.whole, applications);
  }
  std::map<UnitKey, ByState> processes;
  for (const AppStatus& app : apps) count(app, processes);
  const auto addAll = [&](const std::map<UnitKey, ByState>& units) {
    for (const auto& [key, counts] : units) {
      for (std::size_t state = 0; state < counts.size(); ++state) {
        families.add(counts[state], labelsOf(key, "state", arbiter::kStateNames[state]));
      }
    }
  };
  families.begin("weft_unit_state", "The unit's applications in each state; mostly there is one.");
  addAll(applications);
  families.begin("weft_unit_processes", "The unit's processes in each state.");
  addAll(processes);
}

prometheus::ClientMetric::Histogram delaysOf(const arbiter::ServerCounters& counters) {
  prometheus::ClientMetric::Histogram histogram;
  histogram.sample_sum = inSeconds(counters.delayNanoseconds);
  for (std::size_t index = 0; index < counters.delays.size(); ++index) {
    histogram.sample_count += counters.delays[index];
    auto& bucket = histogram.bucket.emplace_back();
    bucket.cumulative_count = histogram.sample_count;
    bucket.upper_bound = index < arbiter::kDelayBoundsUs.size()
                             ? arbiter::kDelayBoundsUs[index] / 1e6
                             : std::numeric_limits<double>::infinity();
  }
  return histogram;
}

void addTotals(Families& families, const std::map<UnitKey, UnitTotals::Counts>& units) {
  families.begin("weft_unit_waited_seconds_total",
                 "Time for which its threads were runnable while other tasks had their CPUs.");
  for (const auto& [key, counts] : units) {
    families.add(inSeconds(counts.waitedNanoseconds), labelsOf(key));
  }
  families.begin("weft_unit_short_of_cores_seconds_total",
                 "Time for which its processes held fewer cores than they asked for.");
  for (const auto& [key, counts] : units) {
    families.add(inSeconds(counts.shortNanoseconds), labelsOf(key));
  }
  families.beginHistogram("weft_unit_ready_delay_seconds",
                          "The delay from finding a hosted worker ready to running it.");
  for (const auto& [key, counts] : units) {
    if (counts.server) families.add(delaysOf(*counts.server), labelsOf(key));
  }
  families.begin(
      "weft_unit_departures_total",
      "Times that a hosted worker left the runtime for its own kernel thread, by cause.");
  for (const auto& [key, counts] : units) {
    if (!counts.server) continue;
    for (std::size_t cause = 0; cause < arbiter::kDepartureNames.size(); ++cause) {
      families.add(counts.server->departures[cause],
                   labelsOf(key, "cause", arbiter::kDepartureNames[cause]));
    }
  }
}

}  // namespace

std::vector<MetricFamily> metricsOf(const std::optional<arbiter::Status>& status,
                                    UnitTotals& totals) {
  Families families;
  families.begin("weft_arbiter_up", "1 if the arbiter answers, else 0.").add(status ? 1 : 0);
  if (status) {
    addMachine(families, *status);
    std::vector<AppStatus> apps = withDistinctPids(status->apps);
    addApps(families, apps);
    // An arbiter that gives no state counts none of the rest either.
    std::erase_if(apps, [](const AppStatus& app) { return !app.state; });
    addStates(families, apps);
    addTotals(families, totals.update(apps, UnitTotals::Clock::now()));
  }
  return families.take();
}

}  // namespace weft::cli
