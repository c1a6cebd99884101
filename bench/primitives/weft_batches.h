// Runs Weft's cases by name, with whichever form of the library the program is linked to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "batch.h"
#include "peers/cpp/cases.h"

namespace weft::bench {

// The cases of Table 7.2 and Figure 7.1.
std::vector<std::string> basicCaseNames();

// The cases of Figure 7.9.
std::vector<std::string> crowdedCaseNames();

// Starts a runtime and measures the case `run.name` on it. Returns nothing if F changed meanwhile,
// and otherwise a batch whose system the caller has yet to name. Throws std::invalid_argument if
// there is no such case.
std::optional<Batch> takeWeftBatch(const peers::Run& run);

}  // namespace weft::bench
