#include "metrics/families.h"

#include <algorithm>
#include <functional>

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

  // Adds to the last family.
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

Labels labelsOf(const AppStatus& app) {
  return {{"name", app.name}, {"pid", std::to_string(app.pid)}, {"uid", std::to_string(app.uid)}};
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
  families.begin("weft_grants_total", "Cores granted.").add(status.grants);
  families
      .begin("weft_forced_preemptions_total", "Cores taken from threads that kept them too long.")
      .add(status.forcedReleases);
  families.begin("weft_repairs_total", "Changes to cpusets by other writers that were put right.")
      .add(status.repairs);
}

void addApps(Families& families, const std::vector<AppStatus>& apps) {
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

}  // namespace

std::vector<MetricFamily> metricsOf(const std::optional<arbiter::Status>& status) {
  Families families;
  families.begin("weft_arbiter_up", "1 if the arbiter answers, else 0.").add(status ? 1 : 0);
  if (status) {
    addMachine(families, *status);
    addApps(families, status->apps);
  }
  return families.take();
}

}  // namespace weft::cli
