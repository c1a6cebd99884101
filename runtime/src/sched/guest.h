#pragma once

#include <atomic>
#include <csignal>
#include <cstddef>
#include <memory>

#include "thread/context.h"
#include "thread/thread_record.h"
#include "weft/deadline.h"

namespace weft::detail {

// Lets an existing kernel thread, its *home*, go on as a user thread with the same stack and the
// same thread-local storage. Meanwhile the home sleeps on a side stack with its signals blocked.
//
// Only that thread may use the object, wherever it runs, and the runtime must outlive it. To the
// rest of the Weft API a guest is a plain kernel thread.
class Guest {
 public:
  // What becomes of a signal that the thread would have taken at home, while it is away.
  enum class Signals {
    // Another thread takes it, or it waits until the guest goes home.
    kStayPending,
    // The home takes it. One without a handler has its effect at once. One with a handler stays
    // pending, ends awaitReadiness() and makes hasSignal() true. This reserves SIGSTKFLT.
    kEndWaits,
  };

  explicit Guest(Signals signals = Signals::kStayPending);
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;
  // The thread must be at home.
  ~Guest();

  bool isAway() const { return away_; }

  // These return on a core and at home respectively. They do nothing if it is already there.
  void leaveHome();
  void goHome();

  // As Poller's. A guest may watch any number of descriptors.
  bool watch(int fd);
  void unwatch(int fd);

  // To wait for a watched descriptor without missing an edge: forgetReadiness(), then find that
  // there is nothing to read, then awaitReadiness(), which is false at the deadline.
  void forgetReadiness();

  // Whether a handler is going to run in goHome(). Look after forgetReadiness().
  bool hasSignal() const { return hasSignal_.load(); }

  // These need the thread to be away.
  bool hasCpuToItself() const;
  bool awaitReadiness(Deadline deadline);
  void yield();
  // Readiness does not end it, and is not lost.
  void sleep(Deadline deadline);

 private:
  [[noreturn]] static void keepHouse(Context::Transfer transfer);
  void takeSignalsUntilRecalled();

  Thread& thread_;
  const std::unique_ptr<std::byte[]> sideStack_;
  Context side_;
  const Signals signals_;
  bool away_ = false;
  sigset_t signalsAtHome_{};
  pid_t homeId_ = 0;
  // Set by the home before it sets kReady, and cleared by the guest once it is back.
  std::atomic<bool> hasSignal_{false};
  // Set by the guest before it sends the one signal that recalls the home, which clears it.
  std::atomic<bool> recalled_{false};
  // A futex that the core sets (release) once the thread's registers are saved for its return.
  std::atomic<std::uint32_t> arrival_{0};
};

}  // namespace weft::detail
