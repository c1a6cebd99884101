#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace weft::support {

using Samples = std::vector<double>;

// Stands for what was not measured. A report shows it as a dash, or as null.
inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

// The smallest sample that at least `percent` percent of the samples do not exceed, so 0 gives the
// minimum and 100 the maximum. kNoValue if there are none.
double percentile(Samples samples, double percent);

double median(Samples samples);

// Repeated measurements of one thing: their median and their spread. It is a plain value.
struct Figure {
  double median = kNoValue;
  // The ends of the middle half. With up to four samples they are the lowest and the highest.
  double low = kNoValue;
  double high = kNoValue;
  double lowest = kNoValue;
  double highest = kNoValue;
  std::size_t samples = 0;
};

// Leaves out the samples that are not finite.
Figure summarize(Samples samples);

// For a count, or whatever else is measured once.
inline Figure single(double value) { return summarize({value}); }

// Each round's numerator over the same round's denominator, which cancels the machine's drift.
Samples ratios(Samples numerators, const Samples& denominators);

// Each sample over one denominator.
Samples ratios(Samples numerators, double denominator);

}  // namespace weft::support
