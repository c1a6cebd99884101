#pragma once

#include <atomic>
#include <csignal>
#include <cstddef>
#include <memory>

#include "context.h"
#include "thread_record.h"
#include "weft/deadline.h"

namespace weft::detail {

// Lets an existing kernel thread, its *home*, go on as a user thread with the same stack and the
// same thread-local storage. Meanwhile the home sleeps on a side stack with its signals blocked.
//
// Only that thread may use the object, wherever it runs, and the runtime must outlive it. To the
// rest of the Weft API a guest is a plain kernel thread.
class Guest {
 public:
  Guest();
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

  // These two need the thread to be away.
  bool awaitReadiness(Deadline deadline);
  void yield();

 private:
  [[noreturn]] static void keepHouse(Context::Transfer transfer);

  Thread& thread_;
  const std::unique_ptr<std::byte[]> sideStack_;
  Context side_;
  bool away_ = false;
  sigset_t signalsAtHome_{};
  // A futex that the core sets (release) once the thread's registers are saved for its return.
  std::atomic<std::uint32_t> arrival_{0};
};

}  // namespace weft::detail
