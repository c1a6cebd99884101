#pragma once

#include <sys/epoll.h>

#include <array>
#include <system_error>

#include "io/io_state.h"
#include "os/kernel_wait.h"

namespace weft::detail {

// Events that a core has taken from the shared epoll set and has yet to report. That core owns it.
struct SharedEvents {
  // The most events that one poll reports. A core has more slots than this, so that the threads
  // that they wake do not overflow into the backlog.
  static constexpr int kBatch = 32;

  int count = 0;
  std::array<epoll_event, kBatch> events;
};

// One way to have the kernel report the edges of descriptors (see io_state.h), and to sleep until
// it does. There is a class for each kernel mechanism. Each core uses one, through its CoreIo.
//
// The kernel may tie a descriptor to the thread that armed it, so only the kernel thread of a core
// that uses the back end may call arm(), disarmAll() and sleep(). Any thread may call the rest.
class IoBackend {
 public:
  virtual ~IoBackend() = default;

  // From now on, reports the descriptor's edges. Sets `state.armedIn` if it succeeds. The caller
  // holds `state.armMutex`.
  virtual std::error_code arm(IoState& state) = 0;

  // Clears `state.armedIn`, either now or together with a later edge. The kernel may miss the
  // request, so a caller that waits for that edge asks again now and then.
  virtual void disarm(IoState& state) = 0;

  // Whether the descriptors are the calling core's own, so that no other core sees their events.
  virtual bool isPerCore() const = 0;
  // Disarms the core's own descriptors, before the core leaves or is idled.
  virtual void disarmAll() = 0;
  // Whether events of the core's own descriptors are waiting. It makes no system call.
  virtual bool hasOwnEvents() const = 0;
  // Reports those events for a core that is stalled, and disarms their descriptors.
  virtual void surrenderEvents() = 0;

  // Reports some of the edges that are waiting. Unless `moveEvery` is 0, one in so many of the
  // core's own descriptors with an event is disarmed, to be armed again wherever its thread runs.
  virtual void poll(unsigned moveEvery) = 0;

  // Sleeps until the deadline, interrupt() or an event. `watchesSharedSet` says that the caller is
  // the EpollBackend's watcher, so that the events of that set end the sleep too. It
  // reports no event, because a core must be marked as awake before it wakes threads. If the sleep
  // itself takes events from the shared set, it leaves them in `taken`.
  virtual void sleep(Time deadline, bool watchesSharedSet, SharedEvents& taken) = 0;
  virtual void interrupt() = 0;
};

}  // namespace weft::detail
