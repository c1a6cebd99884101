#pragma once

#include <prometheus/metric_family.h>

#include <optional>
#include <vector>

#include "arbiter/control.h"
#include "metrics/unit_totals.h"

namespace weft::cli {

// The metrics of a status, or of an arbiter that is away. docs/monitoring.md lists their names and
// labels, which are a promise. `totals` carries the sums by unit from one call to the next.
std::vector<prometheus::MetricFamily> metricsOf(const std::optional<arbiter::Status>& status,
                                                UnitTotals& totals);

}  // namespace weft::cli
