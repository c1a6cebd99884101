#include "doctor/findings_json.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace weft::cli {

std::string formatFindingsAsJson(const Findings& findings) {
  using Json = nlohmann::ordered_json;
  constexpr std::array kLevels{"ok", "warning", "failure"};
  Json json;
  json["version"] = 1;
  json["failures"] = std::ranges::count(findings, Finding::Level::kFailure, &Finding::level);
  json["warnings"] = std::ranges::count(findings, Finding::Level::kWarning, &Finding::level);
  json["findings"] = Json::array();
  for (const Finding& finding : findings) {
    Json& entry = json["findings"].emplace_back();
    entry["topic"] = finding.topic;
    entry["level"] = kLevels.at(static_cast<std::size_t>(finding.level));
    entry["text"] = finding.text;
    entry["remedy"] = finding.remedy.empty() ? Json() : Json(finding.remedy);
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace weft::cli
