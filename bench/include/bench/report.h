#pragma once

#include <string>
#include <vector>

#include "bench/table.h"

namespace weft::bench {

// What an experiment found.
struct Report {
  std::vector<Table> tables;
  // Sentences on the method, and on whatever could not be measured.
  std::vector<std::string> notes;
};

// Both forms also record the machine.
std::string formatReport(const std::string& experiment, const Report& report);
// {"experiment": ..., "machine": {...}, "tables": {TABLE: [{COLUMN: value}]}, "notes": [...]}
std::string formatReportAsJson(const std::string& experiment, const Report& report);

}  // namespace weft::bench
