#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstddef>

namespace weft::detail {

// One send() or recv() on a socket, which never waits. The thread that wants it made owns it.
struct Transfer {
  int flags() const { return MSG_DONTWAIT | (isSend ? MSG_NOSIGNAL : 0); }

  // Makes the system call. Returns the number of bytes, or minus an error number.
  long makeCall() const {
    const long count = isSend ? ::send(fd, bytes, size, flags()) : ::recv(fd, bytes, size, flags());
    return count < 0 ? -errno : count;
  }

  int fd;
  bool isSend;
  void* bytes;
  std::size_t size;
};

}  // namespace weft::detail
