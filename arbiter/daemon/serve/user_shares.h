#pragma once

#include <sys/socket.h>

#include <map>

#include "daemon/decide/budget.h"
#include "daemon/decide/rights.h"

namespace weft::arbiter {

// The user whose limits a message counts against. Root makes the connections of the servers that it
// has started, and each of those pays as the user that it runs as.
inline uid_t payerOf(const Credentials& peer, const ucred& sender) {
  return peer.uid != 0 ? peer.uid : sender.uid;
}

// How much of the daemon each user has used, over all its connections and links. Root is never held
// back. The server owns it and lends it to the roster, and only the main thread calls it.
class UserShares {
 public:
  // Charges a user for the time from its construction to its destruction.
  struct Charge {
    Charge(UserShares& owner, uid_t payer) : shares(owner), user(payer) {}
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

    UserShares& shares;
    uid_t user;
    TimePoint start = Clock::now();
  };

  void countReport(uid_t user, TimePoint now);

  // When the user may have more of the daemon's time. That is in the past while it has some left.
  TimePoint readyAt(uid_t user) const;
  // The same for its links, which also wait while it has sent too many reports.
  TimePoint linksReadyAt(uid_t user) const;

 private:
  std::map<uid_t, Budget> time_;
  std::map<uid_t, Budget> reports_;
};

// A socket that has to wait does so for at least this long, so that the daemon can sleep meanwhile.
inline constexpr Duration kShortestPause = std::chrono::milliseconds(20);

}  // namespace weft::arbiter
