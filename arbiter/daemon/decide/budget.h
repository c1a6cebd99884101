#pragma once

#include <algorithm>

#include "daemon/decide/clock.h"

namespace weft::arbiter {

// A rate limit. Spending runs up a debt, which passing time pays off, and up to `burst` may be
// owed. It is a plain value: the server has one for each connection and each user, and the log has
// one.
class Budget {
 public:
  explicit Budget(Duration burst) : burst_(burst) {}

  void spend(Duration cost, TimePoint now) { paidOff_ = std::max(paidOff_, now) + cost; }

  // When spending may go on. That is in the past unless the limit has been exceeded.
  TimePoint readyAt() const { return paidOff_ - burst_; }

 private:
  Duration burst_;
  // When the debt will be zero if nothing more is spent.
  TimePoint paidOff_;
};

}  // namespace weft::arbiter
