#include "io/ring.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace weft::detail {
namespace {

constexpr unsigned kRequests = 128;
// The kernel keeps aside those that do not fit.
constexpr unsigned kCompletions = 4096;

// These came with Linux 6.9, and so are missing from older headers.
constexpr unsigned kRegisterNapi = 27;
constexpr unsigned kUnregisterNapi = 28;
struct NapiSettings {
  std::uint32_t microseconds = 0;
  std::uint32_t unused[3] = {};
};

}  // namespace

Ring::~Ring() {
  if (isOpen_) ::io_uring_queue_exit(&ring_);
}

int Ring::open() {
  io_uring_params parameters{.cq_entries = kCompletions,
                             .flags = IORING_SETUP_CQSIZE | IORING_SETUP_SUBMIT_ALL |
                                      IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                                      IORING_SETUP_TASKRUN_FLAG};
  const int error = -::io_uring_queue_init_params(kRequests, &ring_, &parameters);
  if (error != 0) return error == EINVAL ? ENOSYS : error;
  isOpen_ = true;
  if (ring_.sq.array != nullptr) std::iota(ring_.sq.array, ring_.sq.array + kRequests, 0U);
  // A sandbox may allow the one call and refuse the other.
  return static_cast<int>(
      -rawSyscall(SYS_io_uring_enter, ring_.ring_fd, 0, 0, IORING_ENTER_GETEVENTS));
}

// This does not go through liburing, which adds IORING_ENTER_GETEVENTS when it sees fit.
void Ring::submit(unsigned flags, Time deadline) {
  ring_.sq.sqe_head = ring_.sq.sqe_tail;
  __atomic_store_n(ring_.sq.ktail, ring_.sq.sqe_tail, __ATOMIC_RELEASE);

  const bool waits = deadline != kNoWait;
  timespec timeout{};
  io_uring_getevents_arg limit{};
  if (waits && deadline != kNever) {
    timeout = toTimespec(std::max(deadline - Clock::now(), Nanoseconds{}));
    limit.ts = reinterpret_cast<std::uintptr_t>(&timeout);
  }
  // The kernel does nothing else in a call that could not submit everything.
  for (Backoff backoff;; backoff.pause()) {
    const long result =
        rawSyscall(SYS_io_uring_enter, ring_.ring_fd, io_uring_sq_ready(&ring_), waits ? 1 : 0,
                   flags | IORING_ENTER_EXT_ARG, reinterpret_cast<long>(&limit), sizeof limit);
    WEFT_CHECK(result != -EPERM && result != -EACCES && result != -ENOSYS && result != -EBADF &&
                   result != -EOPNOTSUPP,
               "the process has closed or forbidden a core's io_uring; set WEFT_IO_URING=0");
    if (io_uring_sq_ready(&ring_) == 0) return;
  }
}

bool Ring::provide(io_uring_buf_ring* buffers, unsigned count) {
  io_uring_buf_reg group{.ring_addr = reinterpret_cast<std::uintptr_t>(buffers),
                         .ring_entries = count};
  return ::io_uring_register_buf_ring(&ring_, &group, 0) == 0;
}

bool Ring::setBusyPolling(std::chrono::microseconds duration) {
  NapiSettings settings{static_cast<std::uint32_t>(duration.count())};
  return rawSyscall(SYS_io_uring_register, ring_.ring_fd,
                    settings.microseconds != 0 ? kRegisterNapi : kUnregisterNapi,
                    reinterpret_cast<long>(&settings), 1) == 0;
}

}  // namespace weft::detail
