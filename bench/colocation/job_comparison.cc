#include "colocation/job_comparison.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace weft::bench {
namespace {

std::size_t indexOf(const std::vector<Setup>& compared, const Setup& setup) {
  const auto found = std::ranges::find(compared, setup);
  WEFT_CHECK(found != compared.end(), "a set-up was asked for that was not measured");
  return found - compared.begin();
}

}  // namespace

bool JobComparison::has(const Setup& setup) const {
  return std::ranges::find(compared, setup) != compared.end();
}

Samples JobComparison::samples(const Setup& setup, Measure measure) const {
  const std::size_t index = indexOf(compared, setup);
  Samples result;
  for (const auto& turns : rounds) result.push_back(turns[index].*measure);
  return result;
}

Samples JobComparison::samples(const Setup& setup, Measure measure, std::size_t step) const {
  const std::size_t index = indexOf(compared, setup);
  Samples result;
  for (const auto& turns : rounds) result.push_back(turns[index].steps.at(step).*measure);
  return result;
}

Figure JobComparison::ratio(const Setup& setup, const Setup& other, Measure measure) const {
  return summarize(ratios(samples(setup, measure), samples(other, measure)));
}

const Setup& JobComparison::baseline(Measure measure) const {
  if (!has(setups::kCpuIdle)) return setups::kSchedIdle;
  const double schedIdle = summarize(samples(setups::kSchedIdle, measure)).median;
  const double cpuIdle = summarize(samples(setups::kCpuIdle, measure)).median;
  const bool moreIsBetter = measure == &Turn::batchPerSecond;
  const bool cpuIdleWins = moreIsBetter ? cpuIdle > schedIdle : cpuIdle < schedIdle;
  return cpuIdleWins ? setups::kCpuIdle : setups::kSchedIdle;
}

double JobComparison::badReplies(const Setup& setup) const {
  const Samples counts = samples(setup, &Turn::badReplies);
  return std::accumulate(counts.begin(), counts.end(), 0.0);
}

}  // namespace weft::bench
