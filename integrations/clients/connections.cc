// Making and accepting connections.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <mutex>

#include "clients/wrapping.h"
#include "weft/blocking_call.h"
#include "weft/mutex.h"

namespace weft::clients {

const char kConnections = 0;

namespace {

// connect() has no flag for one call, but nobody else uses a socket that is not connected yet.
long tryToConnect(int fd, const sockaddr* address, socklen_t length) {
  const int flags = ::fcntl(fd, F_GETFL);
  ::fcntl(fd, F_SETFL, flags | O_NONBLOCK);
  const long result = outcome(WEFT_NEXT(connect)(fd, address, length));
  ::fcntl(fd, F_SETFL, flags);
  return result;
}

// Asking again tells how the attempt went.
long connectAndWait(int fd, const sockaddr* address, socklen_t length) {
  if (const long failure = checkLimit()) return failure;
  const Deadline timeout = socketTimeout(fd, SO_SNDTIMEO);
  for (long underWay = 0;;) {
    const long result = tryToConnect(fd, address, length);
    if (result == -EAGAIN && address->sa_family == AF_UNIX) {
      // The listener's queue is full, and no event will say when there is room.
      if (const long failure = pauseBeforeRetry(timeout)) return failure;
    } else if (result == -EINPROGRESS || result == -EALREADY) {
      if (underWay == 0) underWay = result;
      const long ready = awaitEvent(fd, POLLOUT, timeout);
      if (ready <= 0) return ready == 0 ? underWay : ready;
    } else {
      return result;
    }
  }
}

bool isBlockingListener(int fd) {
  int listens = 0;
  socklen_t size = sizeof listens;
  return isBlocking(fd) && ::getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 &&
         listens != 0;
}

// The threads that accept on one listener take turns, so that only one goes for each connection.
Mutex& turnsAt(int listener) {
  static auto* const turns = new std::array<Mutex, 61>;
  struct stat status {};
  ::fstat(listener, &status);
  return (*turns)[status.st_ino % turns->size()];
}

// Other processes may share the listener, so its flags must stay, and one of them may take the
// connection first. That is why the call itself is made off the core.
long waitAndAccept(int fd, sockaddr* peer, socklen_t* length, int flags) {
  const Deadline timeout = socketTimeout(fd, SO_RCVTIMEO);
  const auto call = [&] { return outcome(WEFT_NEXT(accept4)(fd, peer, length, flags)); };
  for (;;) {
    const long ready = awaitEvent(fd, POLLIN, timeout);
    if (ready <= 0) return ready == 0 ? -EAGAIN : ready;
    if (!mayPark()) return call();
    const std::unique_lock turn(turnsAt(fd), std::try_to_lock);
    if (!turn) {
      if (const long failure = pauseBeforeRetry(timeout)) return failure;
    } else if (pollfd listener{fd, POLLIN, 0}; WEFT_NEXT(poll)(&listener, 1, 0) != 0) {
      return runBlocking(call);
    }
  }
}

}  // namespace

WEFT_WRAPPER int connect(int fd, const sockaddr* address, socklen_t length) {
  if (!isCallerServed() || !isBlocking(fd)) return WEFT_NEXT(connect)(fd, address, length);
  return static_cast<int>(serveCall([&] { return connectAndWait(fd, address, length); }));
}

WEFT_WRAPPER int accept(int fd, sockaddr* peer, socklen_t* length) {
  if (!isCallerServed() || !isBlockingListener(fd)) return WEFT_NEXT(accept)(fd, peer, length);
  return static_cast<int>(serveCall([&] { return waitAndAccept(fd, peer, length, 0); }));
}

WEFT_WRAPPER int accept4(int fd, sockaddr* peer, socklen_t* length, int flags) {
  if (!isCallerServed() || !isBlockingListener(fd)) {
    return WEFT_NEXT(accept4)(fd, peer, length, flags);
  }
  return static_cast<int>(serveCall([&] { return waitAndAccept(fd, peer, length, flags); }));
}

}  // namespace weft::clients
