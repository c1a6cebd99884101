#pragma once

#include <string>
#include <vector>

namespace weft::arbiter {

// What a check of the cpusets turned up, as printable lines.
struct Findings {
  // Changes by another writer that have been put right.
  std::vector<std::string> repairs;
  // Reasons why a granted core is not exclusive.
  std::vector<std::string> losses;
};

}  // namespace weft::arbiter
