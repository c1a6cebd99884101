// A thread in select() waits for a channel as send() and receive() do, in the queue of one of the
// channel's condition variables. It has a StandIn in each such queue. It
//   S1. tries each case, and is done if one is ready;
//   S2. checks each channel again, and queues a stand-in while it still holds that channel's mutex;
//   S3. sleeps until a stand-in is notified, or until a deadline or the stop;
//   S4. withdraws the other stand-ins, and starts again.
//
// A channel notifies one waiter for each value or free place. So if a select was notified by a
// channel and ends without having tried that channel again, it passes the notification on.

#include <algorithm>
#include <memory>
#include <mutex>

#include "os/stop_edges.h"
#include "sync/stand_in.h"
#include "weft/detail/select_cases.h"

namespace weft::detail {

// One call of select(). Only the calling thread uses it, apart from the wakers of its stand-ins.
class Selection {
 public:
  explicit Selection(std::span<SelectCase* const> cases) : cases_(cases) {
    for (std::size_t index = 0; index < cases.size(); ++index) {
      const SelectCase& one = *cases[index];
      if (one.stop != nullptr) stopCase_ = index;
      if (isZero(one.deadline) && !zeroCase_) zeroCase_ = index;
      earliest_ = std::min(earliest_, one.deadline.time());
    }
  }

  ~Selection() {
    for (std::size_t index = 0; places_ && index < cases_.size(); ++index) {
      if (places_[index].wasNotified) cases_[index]->changed->notifyOne();
    }
  }

  std::size_t run() {
    for (;;) {
      if (const auto index = tryCases()) return *index;
      awaitChange();
    }
  }

 private:
  struct Place : StandIn {
    // It was notified, and its channel has not been tried since.
    bool wasNotified = false;
  };

  // Whether the deadline was made from a duration of zero or less.
  static bool isZero(Deadline deadline) { return deadline.time() == Time(); }

  // Step S1.
  std::optional<std::size_t> tryCases() {
    if (stopCase_ && isStopped(*cases_[*stopCase_]->stop)) return stopCase_;
    const Time now = Clock::now();
    // The clock's nanoseconds, well mixed, are random enough to choose where to start.
    const std::size_t start =
        static_cast<std::uint64_t>(now.time_since_epoch().count()) * 0x9e3779b97f4a7c15 >> 40;
    for (std::size_t step = 0; step < cases_.size(); ++step) {
      const std::size_t index = (start + step) % cases_.size();
      SelectCase& one = *cases_[index];
      if (one.mutex == nullptr) {
        if (!isZero(one.deadline) && one.deadline.time() <= now) return index;
        continue;
      }
      const std::lock_guard lock(*one.mutex);
      if (places_) places_[index].wasNotified = false;
      if (one.isReady(one)) {
        one.complete(one);
        return index;
      }
    }
    return zeroCase_;
  }

  // Steps S2 to S4.
  void awaitChange() {
    if (!places_) places_ = std::make_unique<Place[]>(cases_.size());
    Semaphore wakeUps;
    std::size_t queued = 0;
    for (; queued < cases_.size(); ++queued) {
      const SelectCase& one = *cases_[queued];
      if (one.mutex == nullptr) continue;
      const std::lock_guard lock(*one.mutex);
      if (one.isReady(one)) break;
      places_[queued].wakeUps = &wakeUps;
      one.changed->queue_.addStandIn(places_[queued]);
    }

    // The permits that wakers have released or are about to, less those acquired.
    int outstanding = 0;
    if (queued == cases_.size()) {
      const bool woken = stopCase_ ? wakeUps.acquire(earliest_, *cases_[*stopCase_]->stop)
                                   : wakeUps.acquire(earliest_);
      if (woken) --outstanding;
    }

    for (std::size_t index = 0; index < queued; ++index) {
      ConditionVariable* const changed = cases_[index]->changed;
      if (changed != nullptr && !changed->queue_.withdrawStandIn(places_[index])) {
        places_[index].wasNotified = true;
        ++outstanding;
      }
    }
    for (; outstanding != 0; --outstanding) wakeUps.acquire();
  }

  const std::span<SelectCase* const> cases_;
  std::optional<std::size_t> stopCase_;
  std::optional<std::size_t> zeroCase_;
  Time earliest_ = kNever;
  // One for each case. Null until the first wait.
  std::unique_ptr<Place[]> places_;
};

std::size_t select(std::span<SelectCase* const> cases) { return Selection(cases).run(); }

}  // namespace weft::detail
