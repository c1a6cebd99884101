#include "status_format.h"

#include <nlohmann/json.hpp>

#include "bench/table.h"
#include "support/cpu_list.h"

namespace weft::cli {
namespace {

std::string listOrDash(const support::CpuList& cpus) {
  return cpus.empty() ? "-" : support::formatCpuList(cpus);
}

}  // namespace

std::string formatStatus(const arbiter::Status& status) {
  auto text = "Unmanaged CPUs: " + support::formatCpuList(status.unmanagedCpus) + "\n";
  for (const auto& warning : status.warnings) text.append("Warning: ").append(warning).append("\n");
  if (status.apps.empty()) return text + "No applications.\n";
  bench::Table table{.columns = {{.heading = "PID"},
                                 {.heading = "NAME"},
                                 {.heading = "WANTS"},
                                 {.heading = "CPUS"},
                                 {.heading = "LENT"}}};
  for (const auto& app : status.apps) {
    table.rows.push_back({std::to_string(app.pid), app.name, std::to_string(app.requestedCores),
                          listOrDash(app.cpus), listOrDash(app.lentCpus)});
  }
  return text + "\n" + bench::formatTable(table);
}

std::string formatStatusAsJson(const arbiter::Status& status) {
  using Json = nlohmann::ordered_json;
  auto apps = Json::array();
  for (const auto& app : status.apps) {
    apps.push_back({{"pid", app.pid},
                    {"name", app.name},
                    {"cpus", app.cpus},
                    {"lent_cpus", app.lentCpus},
                    {"requested_cores", app.requestedCores}});
  }
  const Json json = {
      {"unmanaged_cpus", status.unmanagedCpus}, {"apps", apps}, {"warnings", status.warnings}};
  return json.dump() + "\n";
}

}  // namespace weft::cli
