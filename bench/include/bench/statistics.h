#pragma once

#include <vector>

namespace weft::bench {

using Samples = std::vector<double>;

// The smallest sample that at least `percent` percent of the samples do not exceed, so 0 gives the
// minimum and 100 the maximum. NaN, which a report shows as "no value", if there are none.
double percentile(Samples samples, double percent);

double median(Samples samples);

}  // namespace weft::bench
