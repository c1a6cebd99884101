// Reading and writing. The descriptor's flags stay as its owner set them: each try at a socket has
// MSG_DONTWAIT, and anything else is tried only once it is ready.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "clients/wrapping.h"
#include "weft/thread.h"

namespace weft::clients {

const char kTransfers = 0;

namespace {

enum class Direction { kIn, kOut };

// What is left of a call's buffers, which it never changes. One call owns it.
class Remainder {
 public:
  explicit Remainder(const msghdr& message) : parts_(message.msg_iov, message.msg_iovlen) {}

  void consume(std::size_t bytes) {
    consumed_ += bytes;
    offset_ += bytes;
    while (!parts_.empty() && offset_ >= parts_.front().iov_len) {
      offset_ -= parts_.front().iov_len;
      parts_ = parts_.subspan(1);
    }
  }

  bool isEmpty() const { return parts_.empty(); }

  // The rest of the first buffer.
  iovec front() const {
    return {static_cast<char*>(parts_.front().iov_base) + offset_,
            parts_.front().iov_len - offset_};
  }

  // What the call returns if it ends now: the bytes that it has moved, if any.
  long resultOr(long failure) const {
    return consumed_ != 0 ? static_cast<long>(consumed_) : failure;
  }

 private:
  std::span<const iovec> parts_;
  std::size_t offset_ = 0;
  std::size_t consumed_ = 0;
};

// The socket's type, or -1 if it is none.
int typeOf(int fd) {
  int type = -1;
  socklen_t size = sizeof type;
  ::getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size);
  return type;
}

long tryOnce(Direction direction, int fd, msghdr& message, int flags) {
  return outcome(direction == Direction::kIn
                     ? WEFT_NEXT(recvmsg)(fd, &message, flags | MSG_DONTWAIT)
                     : WEFT_NEXT(sendmsg)(fd, &message, flags | MSG_DONTWAIT));
}

// Goes on with a call that has moved some bytes. The address and the ancillary data went with
// those, and the kernel raises no SIGPIPE for a call that returns a count.
long tryRest(Direction direction, int fd, const Remainder& rest, int flags) {
  iovec part = rest.front();
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  return tryOnce(direction, fd, message, flags | MSG_NOSIGNAL);
}

// Makes a blocking call fail if its limit has been reached. A reader also lets other threads run
// now and then, in case its peer is so fast that it never has to wait. A writer does not, because
// it may be a signal handler.
long beginTransfer(Direction direction, int fd) {
  const long failure = checkLimit();
  const bool yields = direction == Direction::kIn && (failure != 0 || isTurnOver());
  if ((failure == 0 && !yields) || !isBlocking(fd) || typeOf(fd) < 0) return 0;
  if (yields && mayPark()) yield();
  return failure;
}

// Does what recvmsg() or sendmsg() does.
long transferOnSocket(Direction direction, int fd, msghdr& message, int flags) {
  if (const long failure = beginTransfer(direction, fd)) return failure;
  const bool isIn = direction == Direction::kIn;
  Remainder rest(message);
  std::optional<Deadline> timeout;
  for (int fruitless = 0;;) {
    const long count = rest.resultOr(0) == 0 ? tryOnce(direction, fd, message, flags)
                                             : tryRest(direction, fd, rest, flags);
    if (count > 0) {
      rest.consume(count);
      const bool isWhole =
          rest.isEmpty() || (isIn && ((flags & MSG_WAITALL) == 0 || typeOf(fd) != SOCK_STREAM));
      if (isWhole) return rest.resultOr(0);
      fruitless = 0;
    } else if (count != -EAGAIN) {
      return rest.resultOr(count);
    }

    if (!timeout) {
      if (!isBlocking(fd)) return rest.resultOr(-EAGAIN);
      timeout = socketTimeout(fd, isIn ? SO_RCVTIMEO : SO_SNDTIMEO);
    }
    if (count > 0) continue;
    // A socket can be ready for ever and yet refuse, as with a message in its error queue.
    if (++fruitless > 2) {
      if (const long failure = pauseBeforeRetry(*timeout)) return rest.resultOr(failure);
    }
    const long ready = awaitEvent(fd, isIn ? POLLIN : POLLOUT, *timeout);
    if (ready <= 0) return rest.resultOr(ready == 0 ? -EAGAIN : ready);
  }
}

// Returns 0 once a call on `fd`, which is no socket, would not wait.
long awaitTurnAt(Direction direction, int fd) {
  const bool isIn = direction == Direction::kIn;
  pollfd descriptor{fd, static_cast<short>(isIn ? POLLIN : POLLOUT), 0};
  if (WEFT_NEXT(poll)(&descriptor, 1, 0) != 0) return 0;
  const int flags = ::fcntl(fd, F_GETFL);
  if ((flags & O_NONBLOCK) != 0 || (flags & O_ACCMODE) == (isIn ? O_WRONLY : O_RDONLY)) return 0;
  return std::min(awaitEvents({&descriptor, 1}, {}), 0L);
}

std::size_t sizeOf(const msghdr& message) {
  std::size_t size = 0;
  for (const iovec& part : std::span(message.msg_iov, message.msg_iovlen)) size += part.iov_len;
  return size;
}

bool isBlockingPipe(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) && isBlocking(fd);
}

// A pipe that is ready takes PIPE_BUF bytes without waiting, and promises no more.
long writeToPipe(int fd, const msghdr& message) {
  Remainder rest(message);
  for (rest.consume(0); !rest.isEmpty();) {
    if (const long failure = awaitTurnAt(Direction::kOut, fd)) return rest.resultOr(failure);
    const iovec part = rest.front();
    const long count =
        outcome(WEFT_NEXT(write)(fd, part.iov_base, std::min<std::size_t>(part.iov_len, PIPE_BUF)));
    if (count < 0) return rest.resultOr(count);
    rest.consume(count);
  }
  return rest.resultOr(0);
}

// Does what readv() or writev() does. `original` makes the call itself.
template <typename Call>
long transferOnAny(Direction direction, int fd, const iovec* parts, int count, Call original) {
  if (!isCallerServed() || count <= 0 || count > IOV_MAX) return original();
  msghdr message{.msg_iov = const_cast<iovec*>(parts),
                 .msg_iovlen = static_cast<std::size_t>(count)};
  const std::size_t size = sizeOf(message);
  // Reading nothing returns at once, whereas receiving nothing waits.
  if (size == 0) return original();
  return serveCall([&] {
    const long result = transferOnSocket(direction, fd, message, 0);
    if (result != -ENOTSOCK) return result;
    if (direction == Direction::kOut && size > PIPE_BUF && isBlockingPipe(fd)) {
      return writeToPipe(fd, message);
    }
    const long failure = awaitTurnAt(direction, fd);
    return failure != 0 ? failure : outcome(original());
  });
}

// A call with these flags never waits, or else waits for something that no event reports.
bool isLeftAlone(Direction direction, int flags) {
  if ((flags & MSG_DONTWAIT) != 0) return true;
  if (direction == Direction::kOut) return (flags & MSG_FASTOPEN) != 0 || !isCallerServed();
  return (flags & (MSG_ERRQUEUE | MSG_OOB)) != 0 ||
         (flags & (MSG_PEEK | MSG_WAITALL)) == (MSG_PEEK | MSG_WAITALL) || !isCallerServed();
}

long serveTransfer(Direction direction, int fd, msghdr& message, int flags) {
  return serveCall([&] { return transferOnSocket(direction, fd, message, flags); });
}

// Does what recvmmsg() or sendmmsg() does.
long transferMany(Direction direction, int fd, std::span<mmsghdr> messages, int flags,
                  Deadline timeout) {
  long done = 0;
  for (mmsghdr& entry : messages.first(std::min<std::size_t>(messages.size(), IOV_MAX))) {
    const int ownFlags = flags & ~MSG_WAITFORONE;
    const long count = done != 0 && ownFlags != flags
                           ? tryOnce(direction, fd, entry.msg_hdr, ownFlags)
                           : transferOnSocket(direction, fd, entry.msg_hdr, ownFlags);
    if (count < 0) return done != 0 ? done : count;
    entry.msg_len = static_cast<unsigned>(count);
    ++done;
    const bool isCutShort = direction == Direction::kOut && entry.msg_len < sizeOf(entry.msg_hdr);
    if (isCutShort || timeout.hasPassed()) break;
  }
  return done;
}

}  // namespace

WEFT_WRAPPER ssize_t read(int fd, void* buffer, size_t size) {
  const iovec part{buffer, size};
  return transferOnAny(Direction::kIn, fd, &part, 1,
                       [&] { return WEFT_NEXT(read)(fd, buffer, size); });
}

WEFT_WRAPPER ssize_t readv(int fd, const iovec* parts, int count) {
  return transferOnAny(Direction::kIn, fd, parts, count,
                       [&] { return WEFT_NEXT(readv)(fd, parts, count); });
}

WEFT_WRAPPER ssize_t write(int fd, const void* data, size_t size) {
  const iovec part{const_cast<void*>(data), size};
  return transferOnAny(Direction::kOut, fd, &part, 1,
                       [&] { return WEFT_NEXT(write)(fd, data, size); });
}

WEFT_WRAPPER ssize_t writev(int fd, const iovec* parts, int count) {
  return transferOnAny(Direction::kOut, fd, parts, count,
                       [&] { return WEFT_NEXT(writev)(fd, parts, count); });
}

WEFT_WRAPPER ssize_t recv(int fd, void* buffer, size_t size, int flags) {
  if (isLeftAlone(Direction::kIn, flags)) return WEFT_NEXT(recv)(fd, buffer, size, flags);
  iovec part{buffer, size};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  return serveTransfer(Direction::kIn, fd, message, flags);
}

WEFT_WRAPPER ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* sender,
                              socklen_t* length) {
  if (isLeftAlone(Direction::kIn, flags) || (sender != nullptr && length == nullptr)) {
    return WEFT_NEXT(recvfrom)(fd, buffer, size, flags, sender, length);
  }
  iovec part{buffer, size};
  msghdr message{sender, sender != nullptr ? *length : 0, &part, 1};
  const long result = serveTransfer(Direction::kIn, fd, message, flags);
  if (result >= 0 && sender != nullptr) *length = message.msg_namelen;
  return result;
}

WEFT_WRAPPER ssize_t recvmsg(int fd, msghdr* message, int flags) {
  if (isLeftAlone(Direction::kIn, flags)) return WEFT_NEXT(recvmsg)(fd, message, flags);
  return serveTransfer(Direction::kIn, fd, *message, flags);
}

// As in the kernel, the timeout is looked at only after each message.
WEFT_WRAPPER int recvmmsg(int fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout) {
  if (isLeftAlone(Direction::kIn, flags) || (timeout != nullptr && !isValid(*timeout)) ||
      !isBlocking(fd)) {
    return WEFT_NEXT(recvmmsg)(fd, messages, count, flags, timeout);
  }
  const Deadline deadline = timeout != nullptr ? after(*timeout) : Deadline();
  const long result = serveCall([&] {
    return transferMany(Direction::kIn, fd, {messages, count}, flags, deadline);
  });
  if (result > 0 && !deadline.isNever()) *timeout = timeUntil(deadline);
  return static_cast<int>(result);
}

WEFT_WRAPPER ssize_t send(int fd, const void* data, size_t size, int flags) {
  if (isLeftAlone(Direction::kOut, flags)) return WEFT_NEXT(send)(fd, data, size, flags);
  iovec part{const_cast<void*>(data), size};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  return serveTransfer(Direction::kOut, fd, message, flags);
}

WEFT_WRAPPER ssize_t sendto(int fd, const void* data, size_t size, int flags,
                            const sockaddr* receiver, socklen_t length) {
  if (isLeftAlone(Direction::kOut, flags)) {
    return WEFT_NEXT(sendto)(fd, data, size, flags, receiver, length);
  }
  iovec part{const_cast<void*>(data), size};
  msghdr message{const_cast<sockaddr*>(receiver), length, &part, 1};
  return serveTransfer(Direction::kOut, fd, message, flags);
}

WEFT_WRAPPER ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  if (isLeftAlone(Direction::kOut, flags)) return WEFT_NEXT(sendmsg)(fd, message, flags);
  msghdr copy = *message;
  return serveTransfer(Direction::kOut, fd, copy, flags);
}

WEFT_WRAPPER int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  if (isLeftAlone(Direction::kOut, flags) || !isBlocking(fd)) {
    return WEFT_NEXT(sendmmsg)(fd, messages, count, flags);
  }
  return static_cast<int>(serveCall([&] {
    return transferMany(Direction::kOut, fd, {messages, count}, flags, {});
  }));
}

// Code that is built with _FORTIFY_SOURCE calls these. The C library's would go straight to the
// kernel.

WEFT_WRAPPER ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return read(fd, buffer, size);
}

WEFT_WRAPPER ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags) {
  if (size > room) __chk_fail();
  return recv(fd, buffer, size, flags);
}

WEFT_WRAPPER ssize_t __recvfrom_chk(int fd, void* buffer, size_t size, size_t room, int flags,
                                    sockaddr* sender, socklen_t* length) {
  if (size > room) __chk_fail();
  return recvfrom(fd, buffer, size, flags, sender, length);
}

}  // namespace weft::clients
