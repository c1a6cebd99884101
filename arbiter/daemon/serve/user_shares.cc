#include "daemon/serve/user_shares.h"

#include <algorithm>

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;

// docs/arbiter.md states these limits. A move or a resize can take milliseconds, so a user gets one
// part in so many of the daemon's time.
constexpr int kTimeShare = 10;
constexpr Duration kTimeBurst = 5s * kTimeShare;
// A user has at most 256 links. Each sends a few reports at its start, and then one a second.
constexpr Duration kCostOfAReport = 1ms;
constexpr Duration kReportBurst = 4000 * kCostOfAReport;

TimePoint readyAtIn(const std::map<uid_t, Budget>& budgets, uid_t user) {
  const auto entry = budgets.find(user);
  return entry != budgets.end() ? entry->second.readyAt() : TimePoint{};
}

}  // namespace

UserShares::Charge::~Charge() {
  if (user == 0) return;
  const TimePoint now = Clock::now();
  shares.time_.try_emplace(user, kTimeBurst).first->second.spend((now - start) * kTimeShare, now);
}

void UserShares::countReport(uid_t user, TimePoint now) {
  if (user != 0) reports_.try_emplace(user, kReportBurst).first->second.spend(kCostOfAReport, now);
}

TimePoint UserShares::readyAt(uid_t user) const { return readyAtIn(time_, user); }

TimePoint UserShares::linksReadyAt(uid_t user) const {
  return std::max(readyAt(user), readyAtIn(reports_, user));
}

}  // namespace weft::arbiter
