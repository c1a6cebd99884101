#include "load/socket_calls.h"

#include <sys/socket.h>

#include <cerrno>

#ifdef WEFT_HAS_LIBURING
#include <liburing.h>
#endif

#include "support/error.h"

namespace weft::testbed {
namespace {

constexpr int kSendFlags = MSG_DONTWAIT | MSG_NOSIGNAL;

#ifdef WEFT_HAS_LIBURING

// The ring has no flag that ties it to one thread, since each run of a load may have a new one.
// Such flags speed up calls that complete later, and with MSG_DONTWAIT none does.
std::shared_ptr<io_uring> openRing(unsigned size) {
  io_uring ring{};
  if (::io_uring_queue_init(size, &ring, 0) != 0) return nullptr;
  return {new io_uring(ring), [](io_uring* open) {
            ::io_uring_queue_exit(open);
            delete open;
          }};
}

void makeInRing(io_uring& ring, std::span<SocketCalls::Call> calls, bool sends) {
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const auto& [socket, bytes, result] = calls[index];
    io_uring_sqe* const entry = ::io_uring_get_sqe(&ring);
    WEFT_CHECK(entry != nullptr, "a batch is larger than the ring");
    if (sends) {
      ::io_uring_prep_send(entry, socket, bytes.data(), bytes.size(), kSendFlags);
    } else {
      ::io_uring_prep_recv(entry, socket, bytes.data(), bytes.size(), MSG_DONTWAIT);
    }
    entry->user_data = index;
  }
  for (std::size_t done = 0; done < calls.size();) {
    if (const int status = ::io_uring_submit_and_wait(&ring, 1); status < 0 && status != -EINTR) {
      errno = -status;
      support::throwErrno("cannot submit the clients' calls to io_uring");
    }
    for (io_uring_cqe* entry = nullptr; ::io_uring_peek_cqe(&ring, &entry) == 0; ++done) {
      calls[entry->user_data].result = entry->res;
      ::io_uring_cqe_seen(&ring, entry);
    }
  }
}

#else

std::shared_ptr<io_uring> openRing(unsigned) { return nullptr; }

#endif

}  // namespace

SocketCalls::SocketCalls(unsigned ringSize) : ring_(ringSize > 0 ? openRing(ringSize) : nullptr) {}

void SocketCalls::make(std::span<Call> calls, bool sends) {
#ifdef WEFT_HAS_LIBURING
  // One call alone is cheaper without the ring.
  if (ring_ && calls.size() > 1) return makeInRing(*ring_, calls, sends);
#endif
  for (auto& [socket, bytes, result] : calls) {
    const auto count = sends ? ::send(socket, bytes.data(), bytes.size(), kSendFlags)
                             : ::recv(socket, bytes.data(), bytes.size(), MSG_DONTWAIT);
    result = count < 0 ? -errno : static_cast<int>(count);
  }
}

}  // namespace weft::testbed
