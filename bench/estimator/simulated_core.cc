#include "estimator/simulated_core.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "weft/core_policy.h"

namespace weft::bench {
namespace {

constexpr std::uint64_t bitOf(int slot) { return std::uint64_t{1} << slot; }

}  // namespace

void SimulatedCore::add(const Request& request) {
  const int slot = std::countr_one(taken_);
  slots_[slot] = request;
  taken_ |= bitOf(slot);
  ++threads_;
}

std::vector<Request> SimulatedCore::evict() {
  std::vector<Request> waiting;
  for (std::uint64_t rest = taken_; rest != 0; rest &= rest - 1) {
    waiting.push_back(slots_[std::countr_zero(rest)]);
  }
  taken_ = 0;
  threads_ = turnsInPass_ = 0;
  return waiting;
}

Seconds SimulatedCore::beginTurn(Seconds now) {
  if (turnsInPass_ == 0) publishedAt_ = now;
  const std::uint64_t ahead = taken_ & ~(bitOf(slot_ + 1) - 1);
  if (ahead == 0) endPass();
  slot_ = std::countr_zero(ahead != 0 ? ahead : taken_);
  ++turnsInPass_;
  running_ = true;
  turnStart_ = now;
  return now + slots_[slot_].service;
}

Request SimulatedCore::endTurn(Seconds now) {
  busy_ += now - std::max(turnStart_, readAt_);
  taken_ &= ~bitOf(slot_);
  --threads_;
  running_ = false;
  publishPasses(now);
  if (threads_ == 0) {
    endPass();
    publishPasses(now);
  }
  return slots_[slot_];
}

SimulatedCore::Reading SimulatedCore::read(Seconds now, Seconds interval) {
  if (running_) busy_ += now - std::max(turnStart_, readAt_);
  // A pass that outlasts the interval is counted by the runtime's monitor instead.
  if (!std::exchange(publishedSinceRead_, false) && running_) queued_ += (threads_ - 1) * interval;
  const Reading reading{busy_, busy_ + queued_};
  busy_ = queued_ = {};
  readAt_ = now;
  return reading;
}

void SimulatedCore::endPass() {
  turns_ += turnsInPass_;
  squaredTurns_ += turnsInPass_ * turnsInPass_;
  turnsInPass_ = 0;
}

// Like the runtime, this counts a pass of n turns as n - 1 threads waiting for all of its time.
void SimulatedCore::publishPasses(Seconds now) {
  if (turns_ == 0) return;
  const auto time = std::min<Seconds>(now - publishedAt_, CorePolicy::kTickInterval);
  queued_ += time * (squaredTurns_ - turns_) / turns_;
  turns_ = squaredTurns_ = 0;
  publishedAt_ = now;
  publishedSinceRead_ = true;
}

}  // namespace weft::bench
