#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "arbiter/server_link.h"

namespace weft::host {

using Clock = std::chrono::steady_clock;

// A connection to the arbiter that takes none of the descriptors meant for the server's clients.
// Throws as Settings::connect() does.
support::FileDescriptor connectToArbiter();

// Keeps a link to the arbiter, opens a new one when that is lost, and knows what the arbiter last
// said. The Supervisor owns it, and only its thread calls it.
class ArbiterContact {
 public:
  enum class State {
    // The first answer on a new link has yet to come.
    kPending,
    // orders() is up to date.
    kAnswering,
    // The arbiter is from before links existed, and may still grant cores.
    kTooOld,
    // Nothing is at the socket's path, and no arbiter has ever answered there.
    kNeverSeen,
    // The arbiter is gone, hangs, refuses, or cannot be reached.
    kFailing,
  };

  // Connects if that is due, and reads what has come.
  void update(Clock::time_point now);
  // Sends `report` if it is news. If only its counters have changed, that is once a second.
  void report(const arbiter::ServerReport& report, Clock::time_point now);

  // Call both again when this descriptor is readable, or at that time. The descriptor may be -1.
  int fd() const { return link_ ? link_->fd() : -1; }
  Clock::time_point due(Clock::time_point now) const;

  State state() const { return state_; }
  const arbiter::ServerOrders& orders() const { return orders_; }
  Clock::duration patience() const { return patience_; }
  // The cause and the remedy, in the last three states.
  const std::string& problem() const { return problem_; }

  // Closes the link.
  void end() { link_.reset(); }

 private:
  void connect(Clock::time_point now);
  void receive(Clock::time_point now);
  void fail(State state, const std::string& problem, Clock::time_point now,
            bool wasRefused = false);

  std::optional<arbiter::ServerLink> link_;
  State state_ = State::kPending;
  arbiter::ServerOrders orders_;
  std::string problem_;
  bool hasEverAnswered_ = false;
  bool hasLinkAnswered_ = false;

  Clock::time_point retryAt_;
  Clock::duration pause_{};
  // The last report on this link, and when it was sent.
  std::optional<arbiter::ServerReport> sent_;
  Clock::time_point sentAt_;
  // An arbiter that leaves a report unanswered for this long counts as hung.
  Clock::duration patience_ = std::chrono::seconds(3);
  // When the oldest report without an answer was sent.
  std::optional<Clock::time_point> awaitingSince_;
};

}  // namespace weft::host
