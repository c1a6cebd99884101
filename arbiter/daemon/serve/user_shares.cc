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

TimePoint readyAtIn(const std::map<Account, Budget>& budgets, Account user) {
  const auto entry = budgets.find(user);
  return entry != budgets.end() ? entry->second.readyAt() : TimePoint{};
}

}  // namespace

UserShares::Charge::~Charge() {
  if (user == kRootAccount) return;
  const TimePoint now = Clock::now();
  shares.time_.try_emplace(user, kTimeBurst).first->second.spend((now - start) * kTimeShare, now);
}

void UserShares::countReport(Account user, TimePoint now) {
  if (user != kRootAccount)
    reports_.try_emplace(user, kReportBurst).first->second.spend(kCostOfAReport, now);
}

void UserShares::forget(Account user) {
  time_.erase(user);
  reports_.erase(user);
}

TimePoint UserShares::readyAt(Account user) const { return readyAtIn(time_, user); }

TimePoint UserShares::linksReadyAt(Account user) const {
  return std::max(readyAt(user), readyAtIn(reports_, user));
}

}  // namespace weft::arbiter
