// How a descriptor's readiness reaches the threads that wait for it.
//
// Threads ask for non-blocking calls, and the kernel reports *edges*: that something has changed.
// No thread's buffer stays with the kernel while the thread waits, so a wait can end, or a core
// leave, at any time without losing data. (What is read ahead goes to an Inbox, and its arrival is
// an edge too.) A descriptor is *armed* when it is first waited for, in the IoBackend of the
// caller's core. Arming reports an edge if the descriptor is ready already. A back end that disarms
// a descriptor of its own accord reports one too, and the next waiter arms it again. A core that
// leaves with many descriptors wakes nobody. The shared set *inherits* each of them instead, until
// its next wait.
//
// A thread
//   I1. loads `edges`;
//   I2. makes its call, and is done unless that would block;
//   I3. arms the descriptor, and joins `waiters` if `edges` is still the same under their lock.
// A core raises `edges` under that lock, and wakes them all.
#pragma once

#include <poll.h>

#include <atomic>
#include <boost/intrusive/list_hook.hpp>
#include <cstdint>
#include <memory>

#include "os/kernel_wait.h"
#include "weft/detail/wait_queue.h"
#include "weft/mutex.h"

namespace weft::detail {

class Inbox;
class IoBackend;

// What the runtime knows of one Descriptor, which owns it. The threads that use the descriptor and
// the cores that poll it all touch it. It is reused but never freed, so a late edge is at worst a
// spurious one.
struct alignas(kCacheLine) IoState {
  // kStream is any other stream socket, and kDatagram any socket that keeps messages apart.
  enum class Kind : std::uint8_t { kTcp, kStream, kDatagram, kFile, kOther };

  // These are the same numbers in poll(), epoll and io_uring.
  static constexpr std::uint32_t kEvents = POLLIN | POLLOUT | POLLRDHUP;
  static constexpr std::uint32_t kEndEvents = POLLRDHUP | POLLHUP | POLLERR;

  void reportEdge(std::uint32_t events) {
    if ((events & kEndEvents) != 0) ended.store(true, std::memory_order_relaxed);
    waiters.lock();
    edges.store(edges.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    waiters.unlockAndWake(waiters.size());
  }

  WaitQueue waiters;
  std::atomic<std::uint64_t> edges{1};
  // The value of `edges` before a read that emptied a TCP socket. While it stays the same, and the
  // stream has not ended, another read would block.
  std::atomic<std::uint64_t> drainedAt{0};
  // Where it is armed, or null. The pointer counts only while `run` is the RunIo::serial of the
  // present run. Both are set under `armMutex`, and the back end clears the pointer.
  std::atomic<IoBackend*> armedIn{nullptr};
  std::atomic<std::uint32_t> run{0};
  KernelMutex armMutex;

  int fd = -1;
  unsigned epoch = 0;
  Kind kind = Kind::kOther;
  std::atomic<bool> ended{false};
  // How many calls in a row did not have to wait. Racing threads may lose a count.
  std::atomic<std::uint8_t> streak{0};
  // Counts the waits, so that every so often one looks for a network device to poll.
  std::atomic<std::uint8_t> waits{0};
  // Unless this is set, a core's own set does not report room to write, nor does the shared set if
  // it has inherited the descriptor. It is changed under `armMutex`.
  std::atomic<bool> hasWaitedToWrite{false};
  // It is in the shared set only because its core has left. It is changed under `armMutex`.
  std::atomic<bool> isInherited{false};
  // The threads that wait for room to write. It is raised under `armMutex`.
  std::atomic<int> roomWaiters{0};
  // Null unless the owner has asked for reading ahead.
  std::shared_ptr<Inbox> inbox;
  // A thread holds it for the whole of a write, which may take many calls and waits.
  Mutex writing;

  // These are for the core whose own set it is armed in, under that back end's mutex.
  boost::intrusive::list_member_hook<> hook;
  std::atomic<bool> isArmedOnCore{false};
  // The inbox, while that core reads ahead into it.
  std::atomic<Inbox*> feed{nullptr};

  IoState* nextFree = nullptr;
};

}  // namespace weft::detail
