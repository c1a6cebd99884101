#include "send_rings.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#ifdef WEFT_HAS_LIBURING
#include <liburing.h>
#endif

#include "sched/run_ref.h"
#include "support/raw_syscall.h"

namespace weft::hosting {
namespace {

constexpr int kFlags = MSG_DONTWAIT | MSG_NOSIGNAL;

// For fewer sends than this, setting up the requests costs what the system calls would.
constexpr std::size_t kFewestForRing = 3;

}  // namespace

#ifdef WEFT_HAS_LIBURING

// One core's ring. Only that core's kernel thread may call send().
class SendRings::Ring {
 public:
  ~Ring() {
    if (state_ == State::kOpen) ::io_uring_queue_exit(&ring_);
  }

  std::size_t send(std::span<Send> sends) {
    if (state_ == State::kUntried) open();
    if (state_ != State::kOpen) return 0;
    sends = sends.first(std::min<std::size_t>(sends.size(), kEntries));
    for (Send& send : sends) {
      io_uring_sqe* const request = io_uring_get_sqe(&ring_);
      io_uring_prep_send(request, send.fd, send.bytes.data(), send.bytes.size(), kFlags);
      io_uring_sqe_set_data(request, &send);
    }
    const auto taken = static_cast<std::size_t>(std::max(::io_uring_submit(&ring_), 0));
    for (std::size_t done = 0; done < taken;) {
      io_uring_cqe* completion = nullptr;
      if (io_uring_wait_cqe(&ring_, &completion) != 0) continue;
      static_cast<Send*>(io_uring_cqe_get_data(completion))->result = completion->res;
      io_uring_cqe_seen(&ring_, completion);
      ++done;
    }
    // The requests that the kernel has left in the queue must never be submitted.
    if (taken < sends.size()) giveUp();
    return taken;
  }

  // Returns 0 or an error number.
  int setUp() {
    const int error = -::io_uring_queue_init(
        kEntries, &ring_,
        IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL);
    if (error == 0) ::io_uring_ring_dontfork(&ring_);
    if (error != EMFILE) state_ = error == 0 ? State::kOpen : State::kRefused;
    return error;
  }

 private:
  enum class State { kUntried, kOpen, kRefused };

  static constexpr unsigned kEntries = 64;

  // The server has counted its descriptors, and may close any. So the ring is registered with the
  // kernel thread, and then does without one.
  void open() {
    if (setUp() != 0) return;
    if (::io_uring_register_ring_fd(&ring_) != 1) return giveUp();
    support::rawSyscall(SYS_close, std::exchange(ring_.ring_fd, -1), 0, 0);
  }

  void giveUp() {
    ::io_uring_queue_exit(&ring_);
    state_ = State::kRefused;
  }

  io_uring ring_{};
  State state_ = State::kUntried;
};

#else

class SendRings::Ring {
 public:
  static std::size_t send(std::span<Send> /*sends*/) { return 0; }
  static int setUp() { return ENOSYS; }
};

#endif

int SendRings::probe() { return Ring().setUp(); }

SendRings::SendRings(int cores) : rings_(cores) {}

SendRings::~SendRings() = default;

std::size_t SendRings::send(std::span<Send> sends, CoreId core) {
  return core < std::ssize(rings_) ? rings_[core].send(sends) : 0;
}

void sendAll(std::span<Send> sends, CoreId core) {
  while (core >= kSharedCore && sends.size() >= kFewestForRing) {
    const std::size_t made = detail::RunPart<SendRings>::get().send(sends, core);
    if (made == 0) break;
    sends = sends.subspan(made);
  }
  for (Send& send : sends) {
    send.result =
        support::rawSyscall(SYS_sendto, send.fd, reinterpret_cast<long>(send.bytes.data()),
                            static_cast<long>(send.bytes.size()), kFlags);
  }
}

}  // namespace weft::hosting
