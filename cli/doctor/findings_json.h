// The output of `weft doctor --json`. docs/monitoring.md describes the fields.
#pragma once

#include <string>

#include "doctor/findings.h"

namespace weft::cli {

// One line. Later versions may only add to it.
std::string formatFindingsAsJson(const Findings& findings);

}  // namespace weft::cli
