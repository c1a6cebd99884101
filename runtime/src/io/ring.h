#pragma once

#include <liburing.h>

#include <cstdint>

#include "os/kernel_wait.h"

namespace weft::detail {

// An io_uring with SINGLE_ISSUER and DEFER_TASKRUN: the kernel works on its requests only inside
// enter(), and never interrupts the thread for them. A UringBackend owns it. Only the kernel thread
// that opened it may call it, except where noted.
class Ring {
 public:
  // For enter(): do not wait.
  static constexpr Time kNoWait = Time::min();

  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  // Returns 0 or an error number, which is ENOSYS if the kernel is older than 6.1.
  int open();

  // Queues the request that `prepare(sqe)` fills in. Its completions will carry `tag`.
  template <typename Prepare>
  void add(std::uint64_t tag, Prepare prepare) {
    if (io_uring_sq_space_left(&ring_) == 0) submit(0, kNoWait);
    io_uring_sqe* const request = io_uring_get_sqe(&ring_);
    prepare(request);
    request->user_data = tag;
  }

  // Submits the queued requests, and only then lets the kernel go on with earlier ones. If nothing
  // has completed by then, it waits for that until `deadline`.
  void enter(Time deadline) { submit(IORING_ENTER_GETEVENTS, deadline); }

  // Whether enter() has something to do for earlier requests. Any thread may call it.
  bool hasWork() const {
    return (__atomic_load_n(ring_.sq.kflags, __ATOMIC_RELAXED) &
            (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
  }

  // Calls `visit(cqe)` for all that has completed, in order.
  template <typename Visit>
  void drain(Visit visit) {
    for (;; enter(kNoWait)) {
      const unsigned count = io_uring_cq_ready(&ring_);
      for (unsigned index = 0; index < count; ++index) {
        visit(ring_.cq.cqes[(*ring_.cq.khead + index) & ring_.cq.ring_mask]);
      }
      io_uring_cq_advance(&ring_, count);
      if (!hasOverflowed()) return;
    }
  }

  // Makes `buffers`, which has `count` entries, the group 0 that receives choose from.
  bool provide(io_uring_buf_ring* buffers, unsigned count);

  // Sets for how long a waiting enter() polls the network devices of the sockets that the ring has
  // waited for. Zero turns that off. False if the kernel cannot.
  bool setBusyPolling(std::chrono::microseconds duration);

 private:
  bool hasOverflowed() const {
    return (__atomic_load_n(ring_.sq.kflags, __ATOMIC_RELAXED) & IORING_SQ_CQ_OVERFLOW) != 0;
  }
  void submit(unsigned flags, Time deadline);

  io_uring ring_{};
  bool isOpen_ = false;
};

}  // namespace weft::detail
