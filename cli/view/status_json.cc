#include "view/status_json.h"

#include <nlohmann/json.hpp>

#include "view/cpu_states.h"
#include "view/io_words.h"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

Json textOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json describeSettings(const arbiter::ServerSettings& settings) {
  const bool limited = settings.maxCores != arbiter::ServerSettings{}.maxCores;
  Json json;
  json["on"] = settings.isOn;
  json["min_cores"] = settings.minCores;
  json["max_cores"] = limited ? Json(settings.maxCores) : Json();
  json["priority"] = settings.priority;
  json["mode"] = nameOf(settings.mode);
  return json;
}

Json describeCounters(const arbiter::ServerCounters& counters) {
  Json json;
  json["delay_bounds_us"] = arbiter::kDelayBoundsUs;
  json["delays"] = counters.delays;
  json["delay_ns"] = counters.delayNanoseconds;
  for (std::size_t kind = 0; kind < counters.departures.size(); ++kind) {
    json["departures"][std::string(arbiter::kDepartureNames.at(kind))] =
        counters.departures.at(kind);
  }
  return json;
}

Json describeApp(const arbiter::AppStatus& app) {
  Json json;
  json["pid"] = app.pid;
  json["name"] = app.name;
  json["cpus"] = app.cpus;
  json["lent_cpus"] = app.lentCpus;
  json["requested_cores"] = app.requestedCores;
  json["demand_cores"] = app.demandCores;
  json["unmet"] = app.shortfall != arbiter::Shortfall::kNone ? Json(nameOf(app.shortfall)) : Json();
  json["uid"] = app.uid;
  json["priority"] = app.priority ? Json(*app.priority) : Json();
  json["utilization"] = app.load ? Json(app.load->utilization) : Json();
  json["load_factor"] = app.load ? Json(app.load->loadFactor) : Json();
  json["grants"] = app.grants;
  json["forced_preemptions"] = app.forcedReleases;
  json["mode"] = app.mode ? Json(nameOf(*app.mode)) : Json();
  json["protection"] = app.protection ? Json(nameOf(*app.protection)) : Json();
  json["protection_reason"] = textOrNull(app.protectionReason);
  json["state"] = app.state ? Json(nameOf(*app.state)) : Json();
  json["state_reason"] = textOrNull(app.stateReason);
  json["group"] = app.group != 0 ? Json(app.group) : Json();
  json["unit"] = textOrNull(app.unit);
  json["allocation"] = textOrNull(app.allocation);
  json["namespace"] = textOrNull(app.labels.podNamespace);
  json["pod"] = textOrNull(app.labels.pod);
  json["container"] = textOrNull(app.labels.container);
  json["settings"] = app.settings ? describeSettings(*app.settings) : Json();
  json["waited_ns"] = app.waitedNanoseconds;
  json["short_ns"] = app.shortNanoseconds;
  json["counters"] = app.counters ? describeCounters(*app.counters) : Json();
  const std::string whyEpoll = app.io ? reasonFor(*app.io) : "";
  json["io_backend"] = app.io ? Json(backendOf(*app.io)) : Json();
  json["io_backend_reason"] = textOrNull(whyEpoll);
  json["holds_writes"] = app.settings ? Json(app.holdsWrites) : Json();
  return json;
}

Json describeCpus(const arbiter::Status& status) {
  std::map<int, const arbiter::PhysicalCore*> cores;
  for (const auto& core : status.cores) {
    for (const int cpu : core.cpus) cores[cpu] = &core;
  }
  const auto states = cpuStatesOf(status);
  Json cpus = Json::array();
  for (const auto& [cpu, core] : cores) {
    const CpuState& state = states.at(cpu);
    Json& json = cpus.emplace_back();
    json["cpu"] = cpu;
    json["socket"] = core->socket;
    json["node"] = core->node;
    json["core"] = core->cpus.front();
    json["state"] = state.name();
    json["pid"] = state.app >= 0 ? Json(status.apps[state.app].pid) : Json();
  }
  return cpus;
}

}  // namespace

std::string formatStatusAsJson(const arbiter::Status& status) {
  Json json;
  json["unmanaged_cpus"] = status.unmanagedCpus;
  json["apps"] = Json::array();
  for (const auto& app : status.apps) json["apps"].push_back(describeApp(app));
  json["warnings"] = status.warnings;
  json["scope"] = textOrNull(status.scope);
  json["grants"] = status.grants;
  json["forced_preemptions"] = status.forcedReleases;
  json["repairs"] = status.repairs;
  json["cpus"] = describeCpus(status);
  json["left_to_batch_ns"] = status.leftToBatchNanoseconds;
  json["omitted_apps"] = status.omittedApps;
  return json.dump() + "\n";
}

}  // namespace weft::cli
