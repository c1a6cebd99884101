// Every way to write to a channel whose reader has gone.
#pragma once

#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include <cstdio>

#include "props.h"

namespace weft::differential {

// One call that raises SIGPIPE, and then fails with EPIPE.
struct BrokenWrite {
  const char* name;
  long (*write)(int fd);

  long operator()() const {
    Channel channel(Channel::kSocket);
    // Closing would not do, since a child that is being started may have a copy.
    ::shutdown(channel.in.get(), SHUT_RD);
    return write(channel.out.get());
  }
};

inline constexpr std::array<BrokenWrite, 7> kBrokenWrites{
    {{"write", [](int fd) { return ::write(fd, "x", 1); }},
     {"send", [](int fd) { return ::send(fd, "x", 1, 0); }},
     {"writev",
      [](int fd) {
        char byte = 0;
        const iovec part{&byte, 1};
        return ::writev(fd, &part, 1);
      }},
     {"sendmsg",
      [](int fd) {
        char byte = 0;
        iovec part{&byte, 1};
        const msghdr message{.msg_iov = &part, .msg_iovlen = 1};
        return ::sendmsg(fd, &message, 0);
      }},
     {"sendfile",
      [](int fd) {
        const support::FileDescriptor file(::memfd_create("file", MFD_CLOEXEC));
        return ::ftruncate(file.get(), 1) == 0 ? ::sendfile(fd, file.get(), nullptr, 1) : 0;
      }},
     {"dprintf", [](int fd) -> long { return ::dprintf(fd, "%d", fd); }},
     {"fclose", [](int fd) -> long {
        FILE* stream = ::fdopen(::dup(fd), "w");
        std::fputc('x', stream);
        return std::fclose(stream);
      }}}};

}  // namespace weft::differential
