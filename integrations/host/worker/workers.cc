#include "host/worker/workers.h"

#include <unistd.h>

#include <memory>

namespace weft::host {

constinit Workers Workers::instance_;

bool Workers::recallAll(Worker::Urgency urgency, std::optional<Departure> cause) {
  bool anyAway = false;
  forEach([&](Worker& worker) { anyAway |= worker.recall(urgency, cause); });
  return anyAway;
}

arbiter::ServerCounters Workers::counters() {
  const SignalSafeLock lock(mutex_);
  arbiter::ServerCounters totals = ended_;
  for (const Worker* worker = first_; worker != nullptr; worker = worker->next_) {
    worker->counters_.addTo(totals);
  }
  return totals;
}

bool Workers::isOwnProcess() const { return process_ == 0 || process_ == ::getpid(); }

void Workers::restartInChild() {
  std::construct_at(this);
  process_ = ::getpid();
  Worker::restartInChild();
}

void Workers::add(Worker& worker) {
  if (process_ == 0) process_ = ::getpid();
  const SignalSafeLock lock(mutex_);
  worker.previous_ = nullptr;
  worker.next_ = first_;
  if (first_ != nullptr) first_->previous_ = &worker;
  first_ = &worker;
  ++threads_;
}

void Workers::addWaiter() {
  const int count = ++waiters_;
  for (int most = mostWaiters_; most < count;) {
    if (mostWaiters_.compare_exchange_weak(most, count)) break;
  }
}

void Workers::remove(Worker& worker) {
  const SignalSafeLock lock(mutex_);
  (worker.previous_ != nullptr ? worker.previous_->next_ : first_) = worker.next_;
  if (worker.next_ != nullptr) worker.next_->previous_ = worker.previous_;
  worker.counters_.addTo(ended_);
  --threads_;
  if (worker.hasWaited_) --waiters_;
}

}  // namespace weft::host
