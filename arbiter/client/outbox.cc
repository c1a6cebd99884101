#include "client/outbox.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "support/error.h"

namespace weft::arbiter {
namespace {

// If false, errno is EAGAIN for a socket that is merely full.
bool trySend(int connection, const Message& message) {
  return ::send(connection, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool outdates(const Message& later, const Message& earlier) {
  const MessageType type = later.header.type;
  return (type == MessageType::kRequest || type == MessageType::kKeep ||
          type == MessageType::kProtect || type == MessageType::kDescribeIo) &&
         earlier.header.type == type && earlier.entry == later.entry;
}

}  // namespace

Outbox::Outbox() : doorbell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!doorbell_) support::throwErrno("cannot create an eventfd for the arbiter's client");
  doorbell_.moveOutOfTheWay();
}

bool Outbox::send(int connection, const Message& message) noexcept {
  if (!backlogged_) {
    if (trySend(connection, message)) return true;
    if (errno != EAGAIN) return false;
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(queue_, [&](const Message& queued) { return outdates(message, queued); });
  queue_.push_back(message);
  if (!backlogged_.exchange(true)) ::eventfd_write(doorbell_.get(), 1);
  return true;
}

bool Outbox::flush(int connection) {
  const std::lock_guard lock(mutex_);
  const auto unsent = std::ranges::find_if_not(
      queue_, [&](const Message& message) { return trySend(connection, message); });
  const bool intact = unsent == queue_.end() || errno == EAGAIN;
  queue_.erase(queue_.begin(), intact ? unsent : queue_.end());
  backlogged_ = !queue_.empty();
  return intact;
}

void Outbox::serveUntilHangUp(int connection) noexcept {
  for (;;) {
    const auto wanted = static_cast<short>(POLLRDHUP | (backlogged_ ? POLLOUT : 0));
    pollfd entries[] = {{.fd = connection, .events = wanted},
                        {.fd = doorbell_.get(), .events = POLLIN}};
    if (::poll(entries, std::size(entries), -1) < 0 && errno != EINTR) return;
    if ((entries[0].revents & ~POLLOUT) != 0 || (entries[1].revents & ~POLLIN) != 0) return;
    eventfd_t rings = 0;
    ::eventfd_read(doorbell_.get(), &rings);
    // EPIPE follows our own goodbye, whose answer is still to come.
    if (!flush(connection) && errno != EPIPE) return;
  }
}

}  // namespace weft::arbiter
