#pragma once

#include <sys/socket.h>

#include <map>

#include "daemon/decide/budget.h"
#include "daemon/decide/rights.h"

namespace weft::arbiter {

// The user or allocation whose limits a message counts against. Root makes the connections of the
// servers that it has started, and each of those pays as the user that it runs as.
inline Account payerOf(const Credentials& peer, const ucred& sender) {
  return peer.account() != kRootAccount ? peer.account() : sender.uid;
}

// How much of the daemon each user has used, over all its connections and links. An allocation
// counts as one user. Root on the main socket is never held back. The server owns it and lends it
// to the roster, and only the main thread calls it.
class UserShares {
 public:
  // Charges a user for the time from its construction to its destruction.
  struct Charge {
    Charge(UserShares& owner, Account payer) : shares(owner), user(payer) {}
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

    UserShares& shares;
    Account user;
    TimePoint start = Clock::now();
  };

  void countReport(Account user, TimePoint now);
  void forget(Account user);

  // When the user may have more of the daemon's time. That is in the past while it has some left.
  TimePoint readyAt(Account user) const;
  // The same for its links, which also wait while it has sent too many reports.
  TimePoint linksReadyAt(Account user) const;

 private:
  std::map<Account, Budget> time_;
  std::map<Account, Budget> reports_;
};

// A socket that has to wait does so for at least this long, so that the daemon can sleep meanwhile.
inline constexpr Duration kShortestPause = std::chrono::milliseconds(20);

}  // namespace weft::arbiter
