// All that the host library needs from the runtime beyond its public headers. It is not installed,
// and it may change in any release.
#pragma once

#include <memory>

#include "weft/config.h"
#include "weft/deadline.h"

namespace weft::hosting {

// Checks `config` and opens the core source that it asks for, as a Runtime would. `connection` is
// as in arbiter::ClientOptions. Throws what the constructor of Runtime throws.
std::shared_ptr<arbiter::CoreSource> openCoreSource(const Config& config, int connection);

// Has every forked child call `action`, after it has abandoned the parent's runtime. There is room
// for one such action.
void atForkInChild(void (*action)()) noexcept;

// Lets an existing kernel thread go on as a user thread, with the same stack and the same
// thread-local storage. The thread is then either *on a core*, or back *on its own kernel thread*.
// While it is on a core, that kernel thread sleeps on a small second stack with its signals
// blocked.
//
// The thread owns the object, and only it may call it, wherever it runs. The runtime must outlive
// the object. To the rest of Weft's API an adopted thread is a plain kernel thread.
class AdoptedThread {
 public:
  // What becomes of a signal that the kernel thread would have taken, while the thread is on a
  // core.
  enum class Signals {
    // Another thread takes it, or it waits until the thread returns to its own kernel thread.
    kStayPending,
    // The kernel thread takes it. A signal without a handler has its effect at once. One with a
    // handler stays pending, ends awaitReadiness() and makes hasSignal() true. This reserves
    // SIGSTKFLT.
    kEndWaits,
  };

  // Throws std::bad_alloc.
  explicit AdoptedThread(Signals signals = Signals::kStayPending);
  AdoptedThread(const AdoptedThread&) = delete;
  AdoptedThread& operator=(const AdoptedThread&) = delete;
  // The thread must be on its own kernel thread.
  ~AdoptedThread();

  bool isOnCore() const { return onCore_; }

  // Each of these does nothing if the thread is already there.
  void moveToCore();
  void returnToKernelThread();

  // From now on, each time that `fd` becomes readable ends awaitReadiness(). Returns false, with
  // errno set, if the kernel refuses. A thread may watch any number of descriptors.
  bool watch(int fd);
  // Ends a watch, even if `fd` has been closed. Pass -1 if its number has been reused since.
  void unwatch(int fd);

  // To wait for a watched descriptor without missing an event, call forgetReadiness(), then find
  // that there is nothing to read, then call awaitReadiness().
  void forgetReadiness();

  // Whether a signal handler is going to run in returnToKernelThread(). Ask after
  // forgetReadiness().
  bool hasSignal() const;

  // ---- These need the thread to be on a core ----

  // Whether spinning would keep no other task from the CPU.
  bool hasCpuToItself() const;
  // Returns false at the deadline.
  bool awaitReadiness(Deadline deadline);
  void yield();
  // Readiness does not end it, and is not lost.
  void sleep(Deadline deadline);

 private:
  struct State;

  const std::unique_ptr<State> state_;
  bool onCore_ = false;
};

}  // namespace weft::hosting
