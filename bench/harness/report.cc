#include "bench/report.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "support/files.h"
#include "support/text.h"

namespace weft::bench {
namespace {

struct Machine {
  std::string processor;
  long cpus = 0;
  std::string kernel;
};

Machine describeMachine() {
  utsname system{};
  ::uname(&system);
  Machine machine{system.machine, ::sysconf(_SC_NPROCESSORS_ONLN), system.release};
  const auto info = support::readFile("/proc/cpuinfo").value_or("");
  if (const auto colon = info.find(':', info.find("model name")); colon != std::string::npos) {
    machine.processor = support::trim(info.substr(colon + 1, info.find('\n', colon) - colon));
  }
  return machine;
}

}  // namespace

std::string formatReport(const std::string& experiment, const Report& report) {
  const auto machine = describeMachine();
  auto text = experiment + " on " + machine.processor + ", " + std::to_string(machine.cpus) +
              " CPUs, Linux " + machine.kernel + "\n";
  for (const auto& table : report.tables) text.append("\n").append(formatTable(table));
  if (!report.notes.empty()) text += '\n';
  for (const auto& note : report.notes) text.append(note).append("\n");
  return text;
}

std::string formatReportAsJson(const std::string& experiment, const Report& report) {
  using Json = nlohmann::ordered_json;
  auto tables = Json::object();
  for (const auto& table : report.tables) {
    auto& rows = tables[table.key] = Json::array();
    for (const auto& row : table.rows) {
      auto& fields = rows.emplace_back();
      for (std::size_t column = 0; column < table.columns.size(); ++column) {
        std::visit([&](const auto& value) { fields[table.columns[column].key] = value; },
                   row.at(column));
      }
    }
  }
  const auto machine = describeMachine();
  const Json json = {
      {"experiment", experiment},
      {"machine",
       {{"processor", machine.processor}, {"cpus", machine.cpus}, {"kernel", machine.kernel}}},
      {"tables", tables},
      {"notes", report.notes}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace weft::bench
