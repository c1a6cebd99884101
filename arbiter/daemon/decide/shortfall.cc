#include "daemon/decide/shortfall.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace weft::arbiter {
namespace {

using ByPriority = std::array<int, kPriorities>;

// At which priorities a request is served if it gets `cores`.
ByPriority serve(const CoreRequest& request, int cores) {
  ByPriority served{};
  for (int priority = 0; priority < kPriorities; ++priority) {
    served[priority] =
        static_cast<int>(std::min<std::uint32_t>(request.coresByPriority[priority], cores));
    cores -= served[priority];
  }
  return served;
}

// kPriorities if `cores` meet the whole request.
int firstUnmetPriority(const CoreRequest& request, int cores) {
  const ByPriority served = serve(request, cores);
  const auto same = [](int got, std::uint32_t asked) { return std::cmp_equal(got, asked); };
  return static_cast<int>(std::ranges::mismatch(served, request.coresByPriority, same).in1 -
                          served.begin());
}

}  // namespace

Shortfall explainShortfall(std::span<const Demand> demands, const Allocation& plan, int grantable,
                           int app, const Standing& standing) {
  if (standing.held >= standing.demand) return Shortfall::kNone;

  const Demand& own = demands[app];
  std::vector<int> planned(demands.size());
  int free = grantable;
  int usersCores = 0;
  int groupsCores = 0;
  for (const Assignment& assignment : plan) {
    if (assignment.app == Assignment::kNobody) continue;
    --free;
    if (!assignment.idle) ++planned[assignment.app];
    if (demands[assignment.app].account == own.account) ++usersCores;
    if (own.group != Demand::kAlone && demands[assignment.app].group == own.group) ++groupsCores;
  }

  if (planned[app] > standing.held) return Shortfall::kRelease;
  if (planned[app] >= grantable) return Shortfall::kNoCores;
  if (usersCores >= own.accountLimit) return Shortfall::kUserLimit;
  if (planned[app] >= standing.requested || groupsCores >= own.groupLimit)
    return Shortfall::kOwnLimit;
  const int next = firstUnmetPriority(own.request, planned[app]);
  if (next == kPriorities) return Shortfall::kNoThread;

  int atBetter = 0;
  int atEqual = 0;
  int atWorse = 0;
  for (int other = 0; other < std::ssize(demands); ++other) {
    if (other == app) continue;
    const ByPriority served = serve(demands[other].request, planned[other]);
    for (int priority = 0; priority < kPriorities; ++priority) {
      (priority < next ? atBetter : priority == next ? atEqual : atWorse) += served[priority];
    }
  }
  // It had its turn at these cores, and passed.
  const bool constrained = own.request.noSharedCores || own.request.singleNUMAOnly;
  if (constrained && (free > 0 || atWorse > 0 || atBetter + atEqual == 0)) {
    return Shortfall::kConstraint;
  }
  return atBetter >= atEqual ? Shortfall::kPriority : Shortfall::kFairShare;
}

}  // namespace weft::arbiter
