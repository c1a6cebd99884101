#pragma once

#include <sys/types.h>

#include <optional>

#include "daemon/decide/clock.h"
#include "daemon/os/run_delay.h"

namespace weft::arbiter {

// Measures the time that one holder leaves to other work on a lent core: the length of the loan,
// less the time for which it ran. A CoreThread owns it, and only the main thread calls it.
class LoanMeter {
 public:
  // It adds to `total`, which never falls.
  LoanMeter(pid_t pid, pid_t tid, Duration& total) : pid_(pid), tid_(tid), total_(total) {}

  // Does nothing while it is measuring already.
  void start() {
    if (loan_) return;
    if (const auto times = readThreadTimes(pid_, tid_)) loan_ = {Clock::now(), times->running, {}};
  }

  // Brings the total up to date.
  void update() {
    if (!loan_) return;
    const auto times = readThreadTimes(pid_, tid_);
    if (!times) return;
    // The kernel's figure for a running thread lags by up to a tick, so this can fall a little.
    const Duration left = Clock::now() - loan_->began - (times->running - loan_->ranBefore);
    if (left <= loan_->counted) return;
    total_ += left - loan_->counted;
    loan_->counted = left;
  }

  void stop() {
    update();
    loan_.reset();
  }

 private:
  struct Loan {
    TimePoint began;
    Duration ranBefore;
    // What has been added to the total so far.
    Duration counted;
  };

  const pid_t pid_;
  const pid_t tid_;
  Duration& total_;
  std::optional<Loan> loan_;
};

}  // namespace weft::arbiter
