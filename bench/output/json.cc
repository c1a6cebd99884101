#include <nlohmann/json.hpp>

#include "output/results.h"

namespace weft::bench {
namespace {

using Json = nlohmann::ordered_json;

// Raised by any change that is more than a new field.
constexpr int kFormatVersion = 1;

Json toJson(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* number = std::get_if<double>(&cell)) return *number;
  const auto& figure = std::get<Figure>(cell);
  return {{"median", figure.median}, {"low", figure.low},         {"high", figure.high},
          {"lowest", figure.lowest}, {"highest", figure.highest}, {"samples", figure.samples}};
}

Json toJson(const Table& table) {
  auto rows = Json::array();
  for (const auto& row : table.rows) {
    auto& fields = rows.emplace_back();
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      fields[table.columns[column].key] = toJson(row.at(column));
    }
  }
  return rows;
}

const char* nameOf(Result::Status status) {
  if (status == Result::Status::kMeasured) return "measured";
  return status == Result::Status::kSkipped ? "skipped" : "failed";
}

Json toJson(const Result& result) {
  Json json = {{"status", nameOf(result.status)}, {"command", result.command}};
  if (result.status != Result::Status::kMeasured) {
    json["problem"] = result.problem;
    return json;
  }
  json["seconds"] = result.duration.count();
  json["stolen_percent"] = result.stolenPercent;
  for (const auto& table : result.report.tables) json["tables"][table.key] = toJson(table);
  json["targets"] = toJson(targetTable(result.report.targets));
  json["notes"] = result.report.notes;
  return json;
}

}  // namespace

std::string formatAsJson(const Results& results) {
  Json json = {{"version", kFormatVersion}};
  for (const Fact& fact : results.machine) json["machine"][fact.key] = toJson(fact.value);
  json["experiments"] = Json::object();
  for (const Result& result : results.experiments) {
    json["experiments"][result.experiment] = toJson(result);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace weft::bench
