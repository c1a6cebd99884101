// Several attempts at one result, as in a hedged request.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <system_error>
#include <type_traits>
#include <utility>

#include "weft/deadline.h"
#include "weft/semaphore.h"
#include "weft/task_group.h"

namespace weft {

namespace detail {

// The first success and the first failure among the attempts of one firstOf(), which owns it. The
// attempts' threads call run(), and the owner calls take() when they have all ended.
template <typename Result>
class Race {
 public:
  // True if this attempt is the winner.
  template <typename Attempt>
  bool run(Attempt& attempt, std::size_t index, const std::stop_token& stop) noexcept {
    try {
      Result result = attempt(index, stop);
      if (!static_cast<bool>(result)) {
        if (!hasFailure_.exchange(true)) keep(failure_, result);
      } else if (!hasWinner_.exchange(true)) {
        keep(winner_, result);
        return true;
      }
    } catch (...) {
      if (!hasFailure_.exchange(true)) failure_.exception = std::current_exception();
    }
    return false;
  }

  Result take() {
    Kept& kept = hasWinner_ ? winner_ : failure_;
    if (kept.exception) std::rethrow_exception(kept.exception);
    return std::move(*kept.result);
  }

 private:
  struct Kept {
    std::optional<Result> result;
    std::exception_ptr exception;
  };

  static void keep(Kept& kept, Result& result) noexcept {
    try {
      kept.result.emplace(std::move(result));
    } catch (...) {
      kept.exception = std::current_exception();
    }
  }

  // Whoever sets one of the flags writes the Kept that goes with it.
  std::atomic<bool> hasWinner_{false};
  std::atomic<bool> hasFailure_{false};
  Kept winner_;
  Kept failure_;
};

}  // namespace detail

// Calls `attempt(index, token)` for each index below `count`, each on a thread of its own, until
// one succeeds. An attempt succeeds if its result converts to true, as a std::optional or an
// IoResult does. It fails if the result converts to false, or if it throws.
//
// The first attempt starts at once. Each further one starts `delay` after the one before, or sooner
// if an attempt fails. The first success, the deadline and `stop` each end the race: no more
// attempts start, and a stop is requested of those under way through their token.
//
// It waits for all attempts that it started, so they may use the caller's variables. Then it
// returns the first success. If there was none, it returns the first failure, or throws it. Throws
// std::invalid_argument if `count` is zero.
template <typename Attempt>
auto firstOf(std::size_t count, Attempt&& attempt, std::chrono::nanoseconds delay = {},
             Deadline deadline = {}, const std::stop_token& stop = {}) {
  using Result =
      std::remove_cvref_t<std::invoke_result_t<Attempt&, std::size_t, const std::stop_token&>>;
  static_assert(!std::is_same_v<Result, std::error_code>,
                "a std::error_code is true on failure: return a weft::IoResult instead");
  if (count == 0) throw std::invalid_argument("weft::firstOf() needs a count of 1 or more");

  detail::Race<Result> race;
  Semaphore ended;
  TaskGroup attempts(stop);
  for (std::size_t index = 0;;) {
    attempts.spawn([&, index](const std::stop_token& token) {
      if (race.run(attempt, index, token)) attempts.requestStop();
      ended.release();
    });
    if (++index == count) break;
    if (delay > delay.zero()) ended.acquire(std::min(Deadline(delay).time(), deadline.time()));
    if (attempts.stopToken().stop_requested() || deadline.hasPassed()) break;
  }
  attempts.join(deadline);
  return race.take();
}

}  // namespace weft
