#include "host/supervise/arbiter_contact.h"

#include <algorithm>
#include <exception>

#include "host/launch/settings.h"
#include "host/worker/descriptors.h"
#include "support/text.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;

// Giving up and registering again is work for an arbiter that is only slow. So the patience doubles
// each time that an answer comes too late, up to this.
constexpr auto kMostPatience = 48s;
constexpr auto kReportInterval = 1s;

// The pause between attempts to connect doubles from the first of these to the second. The arbiter
// logs each refusal, so after those it grows to the third.
constexpr auto kShortestPause = 20ms;
constexpr auto kLongestPause = 500ms;
constexpr auto kLongestPauseIfRefused = 10s;

}  // namespace

support::FileDescriptor connectToArbiter() {
  const RaisedLimit room;
  support::FileDescriptor connection(renumber(settings().connect().release()));
  connection.moveOutOfTheWay();
  return connection;
}

void ArbiterContact::update(Clock::time_point now) {
  if (!link_ && now >= retryAt_) connect(now);
  if (link_) receive(now);
  if (awaitingSince_ && now >= *awaitingSince_ + patience_) {
    state_ = State::kFailing;
    problem_ = "the arbiter at " + support::printable(settings().socket()) +
               " does not answer; check that it is not stopped";
  }
}

void ArbiterContact::connect(Clock::time_point now) try {
  link_.emplace(connectToArbiter(), settings().socket());
  sent_.reset();
  hasLinkAnswered_ = false;
  state_ = State::kPending;
} catch (const ArbiterMissing& error) {
  fail(hasEverAnswered_ ? State::kFailing : State::kNeverSeen, error.what(), now);
} catch (const std::exception& error) {
  fail(State::kFailing, error.what(), now);
}

void ArbiterContact::receive(Clock::time_point now) try {
  while (const auto orders = link_->receive()) {
    if (state_ == State::kFailing)
      patience_ = std::min<Clock::duration>(2 * patience_, kMostPatience);
    orders_ = *orders;
    state_ = State::kAnswering;
    hasEverAnswered_ = hasLinkAnswered_ = true;
    awaitingSince_.reset();
    pause_ = {};
  }
} catch (const std::exception& error) {
  fail(link_->isArbiterTooOld() ? State::kTooOld : State::kFailing, error.what(), now,
       /*wasRefused=*/!hasLinkAnswered_);
}

void ArbiterContact::fail(State state, const std::string& problem, Clock::time_point now,
                          bool wasRefused) {
  link_.reset();
  awaitingSince_.reset();
  state_ = state;
  problem_ = problem;
  pause_ = std::clamp<Clock::duration>(
      2 * pause_, kShortestPause,
      wasRefused ? kLongestPauseIfRefused : Clock::duration(kLongestPause));
  retryAt_ = now + pause_;
}

void ArbiterContact::report(const arbiter::ServerReport& report, Clock::time_point now) {
  // While the arbiter hangs, more reports would only fill the socket.
  if (!link_ || report == sent_ || (sent_ && state_ == State::kFailing)) return;
  if (sent_ && now < sentAt_ + kReportInterval) {
    arbiter::ServerReport withOldCounters = report;
    withOldCounters.counters = sent_->counters;
    if (withOldCounters == sent_) return;
  }
  link_->send(report);
  sent_ = report;
  sentAt_ = now;
  if (!awaitingSince_) awaitingSince_ = now;
}

Clock::time_point ArbiterContact::due(Clock::time_point now) const {
  return link_ ? now + kReportInterval : retryAt_;
}

}  // namespace weft::host
