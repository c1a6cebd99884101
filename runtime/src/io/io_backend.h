#pragma once

#include <sys/epoll.h>

#include <array>
#include <system_error>

#include "io/io_state.h"
#include "io/transfer.h"
#include "os/kernel_wait.h"

namespace weft::detail {

class Dispatcher;

// A core that polls a network device comes out of the kernel at least this often.
inline constexpr std::chrono::microseconds kLongestBusyPoll(500);

// How a core wants to sleep.
struct Sleep {
  Time deadline;
  // The core is the EpollBackend's watcher, so the events of that set end the sleep too.
  bool watchesSharedSet;
  // The core keeps its CPU, and polls the devices that were given to prepareBusyPolling().
  bool isBusy;
};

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
// The kernel may tie a back end to one thread, so only the kernel thread of a core that uses it may
// call it. The exceptions are disarm(), surrenderEvents() and interrupt(), which are for any
// thread.
class IoBackend {
 public:
  virtual ~IoBackend() = default;

  // From now on, reports the descriptor's edges. Sets `state.armedIn` if it succeeds. The caller
  // holds `state.armMutex`.
  virtual std::error_code arm(IoState& state) = 0;

  // Clears `state.armedIn`, unless the descriptor has moved to another back end meanwhile. If the
  // descriptor's Inbox is held, an edge follows when it no longer is.
  virtual void disarm(IoState& state) = 0;

  // Starts to feed the descriptor's Inbox, if the back end can and the descriptor is armed in it.
  virtual void readAhead(IoState& /*state*/) {}

  // Has the call made, and returns as Transfer::makeCall() does. It may let the other threads of
  // `core`, which the caller runs on, take a turn each, so that their calls are made together.
  virtual long transfer(const Transfer& transfer, Dispatcher& /*core*/) {
    return transfer.makeCall();
  }
  // Since when such calls have been waiting, or kNever.
  virtual Time batchSince() const { return kNever; }
  // Makes them now.
  virtual void flush() {}

  // Readies busy sleeps to poll the network device from which the socket `fd` receives. `device` is
  // its NAPI id. False if the kernel cannot.
  virtual bool prepareBusyPolling(int fd, unsigned device) = 0;

  // Whether the descriptors are the calling core's own, so that no other core sees their events.
  virtual bool isPerCore() const = 0;
  // Gives up the core's own descriptors, before the core leaves or is idled.
  virtual void disarmAll() = 0;
  // Whether poll() is known to have work for those descriptors, and whether it may have. Neither
  // makes a system call.
  virtual bool hasOwnEvents() const = 0;
  virtual bool needsPolling() const = 0;
  // Does that work for a core that is stalled, and disarms the descriptors that have events.
  virtual void surrenderEvents() = 0;

  // Reports some of the edges that are waiting. Unless `moveEvery` is 0, one in so many of the
  // core's own descriptors with an event is disarmed, to be armed again wherever its thread runs.
  virtual void poll(unsigned moveEvery) = 0;

  // Sleeps until the deadline, interrupt() or an event. It reports no event, because a core must be
  // marked as awake before it wakes threads. If the sleep itself takes events from the shared set,
  // it leaves them in `taken`.
  virtual void sleep(const Sleep& sleep, SharedEvents& taken) = 0;
  virtual void interrupt() = 0;
};

}  // namespace weft::detail
