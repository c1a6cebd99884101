// The calls that read and write. A small write to a client socket may be held; every other call
// here first has the held bytes sent that it must not overtake.

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <span>

#include "host/interpose/transfers.h"
#include "host/interpose/wrapping.h"
#include "host/worker/held_writes.h"

extern "C" {
// What a program that is built with _FORTIFY_SOURCE calls.
ssize_t __read_chk(int, void*, size_t, size_t);
ssize_t __recv_chk(int, void*, size_t, size_t, int);
ssize_t __recvfrom_chk(int, void*, size_t, size_t, int, sockaddr*, socklen_t*);
}

namespace weft::host {
namespace {

bool arePlain(int flags) { return (flags & ~(MSG_NOSIGNAL | MSG_DONTWAIT)) == 0; }

// Nothing if the kernel would refuse the list.
std::span<const iovec> listOf(const iovec* parts, std::size_t count) {
  return parts != nullptr && count <= IOV_MAX ? std::span(parts, count) : std::span<const iovec>();
}

template <typename Call>
ssize_t writeWith(Call call, int fd, std::span<const iovec> parts, bool isPlain) {
  const std::optional<long> result = interceptWrite(fd, parts, isPlain);
  if (!result) return call();
  if (*result >= 0) return *result;
  errno = static_cast<int>(-*result);
  return -1;
}

// A held write that met a reset has taken that error from the kernel, which then reports a clean
// end of the stream.
template <typename Call>
ssize_t readWith(Call call, int fd) {
  beforeRead(fd);
  const ssize_t result = call();
  if (result != 0) return result;
  // Another thread may be in the middle of that write's batch, and records the error after it.
  beforeUse(fd);
  const int error = takeLateError(fd);
  if (error == 0) return result;
  errno = error;
  return -1;
}

// For a call whose bytes are never held. It may wait for a disk or a pipe.
template <typename Call>
ssize_t transferWith(Call call, int fd) {
  sendOwnWrites();
  return writeWith(call, fd, {}, false);
}

void beforeFileTransfer(const long* /*arguments*/) { sendOwnWrites(); }

}  // namespace

void retirePassedSockets(const msghdr* message) {
  if (message == nullptr || message->msg_control == nullptr || !WriteHolder::isOn()) return;
  msghdr copy = *message;
  const auto* const end = static_cast<const unsigned char*>(copy.msg_control) + copy.msg_controllen;
  for (cmsghdr* item = CMSG_FIRSTHDR(&copy); item != nullptr; item = CMSG_NXTHDR(&copy, item)) {
    if (item->cmsg_level != SOL_SOCKET || item->cmsg_type != SCM_RIGHTS) continue;
    const unsigned char* data = CMSG_DATA(item);
    for (std::size_t length = CMSG_LEN(sizeof(int));
         length <= item->cmsg_len && data + sizeof(int) <= end;
         length += sizeof(int), data += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, data, sizeof fd);
      retireSocket(fd);
    }
  }
}

}  // namespace weft::host

using namespace weft::host;

// These wait for a disk.
WEFT_REDIRECT(pread, beforeFileTransfer)
WEFT_REDIRECT(pread64, beforeFileTransfer)
WEFT_REDIRECT(pwrite, beforeFileTransfer)
WEFT_REDIRECT(pwrite64, beforeFileTransfer)
WEFT_REDIRECT(fsync, beforeFileTransfer)
WEFT_REDIRECT(fdatasync, beforeFileTransfer)
WEFT_REDIRECT(sync_file_range, beforeFileTransfer)

#pragma GCC visibility push(default)
extern "C" {

ssize_t write(int fd, const void* bytes, size_t size) {
  const auto next = WEFT_NEXT(write);
  const iovec part{const_cast<void*>(bytes), size};
  return writeWith([=] { return next(fd, bytes, size); }, fd, {&part, 1}, true);
}

ssize_t writev(int fd, const iovec* parts, int count) {
  const auto next = WEFT_NEXT(writev);
  return writeWith([=] { return next(fd, parts, count); }, fd, listOf(parts, count), true);
}

ssize_t send(int fd, const void* bytes, size_t size, int flags) {
  const auto next = WEFT_NEXT(send);
  const iovec part{const_cast<void*>(bytes), size};
  return writeWith([=] { return next(fd, bytes, size, flags); }, fd, {&part, 1}, arePlain(flags));
}

ssize_t sendto(int fd, const void* bytes, size_t size, int flags, const sockaddr* address,
               socklen_t length) {
  const auto next = WEFT_NEXT(sendto);
  const iovec part{const_cast<void*>(bytes), size};
  return writeWith([=] { return next(fd, bytes, size, flags, address, length); }, fd, {&part, 1},
                   arePlain(flags) && address == nullptr);
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  const auto next = WEFT_NEXT(sendmsg);
  if (message == nullptr) return next(fd, message, flags);
  retirePassedSockets(message);
  const bool hasAddress = message->msg_name != nullptr && message->msg_namelen != 0;
  return writeWith([=] { return next(fd, message, flags); }, fd,
                   listOf(message->msg_iov, message->msg_iovlen),
                   arePlain(flags) && !hasAddress && message->msg_controllen == 0);
}

int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  const auto next = WEFT_NEXT(sendmmsg);
  for (unsigned index = 0; messages != nullptr && index < std::min<unsigned>(count, IOV_MAX);
       ++index) {
    retirePassedSockets(&messages[index].msg_hdr);
  }
  return static_cast<int>(transferWith([=] { return next(fd, messages, count, flags); }, fd));
}

ssize_t sendfile(int fd, int source, off_t* offset, size_t size) noexcept {
  const auto next = WEFT_NEXT(sendfile);
  return transferWith([=] { return next(fd, source, offset, size); }, fd);
}

ssize_t sendfile64(int fd, int source, off64_t* offset, size_t size) noexcept {
  return sendfile(fd, source, offset, size);
}

ssize_t splice(int source, off64_t* sourceOffset, int fd, off64_t* offset, size_t size,
               unsigned flags) {
  const auto next = WEFT_NEXT(splice);
  return transferWith([=] { return next(source, sourceOffset, fd, offset, size, flags); }, fd);
}

ssize_t pwritev2(int fd, const iovec* parts, int count, off_t offset, int flags) {
  const auto next = WEFT_NEXT(pwritev2);
  return transferWith([=] { return next(fd, parts, count, offset, flags); }, fd);
}

ssize_t pwritev64v2(int fd, const iovec* parts, int count, off64_t offset, int flags) {
  return pwritev2(fd, parts, count, offset, flags);
}

ssize_t read(int fd, void* bytes, size_t size) {
  const auto next = WEFT_NEXT(read);
  return readWith([=] { return next(fd, bytes, size); }, fd);
}

ssize_t __read_chk(int fd, void* bytes, size_t size, size_t room) {
  const auto next = WEFT_NEXT(__read_chk);
  return readWith([=] { return next(fd, bytes, size, room); }, fd);
}

ssize_t readv(int fd, const iovec* parts, int count) {
  const auto next = WEFT_NEXT(readv);
  return readWith([=] { return next(fd, parts, count); }, fd);
}

ssize_t recv(int fd, void* bytes, size_t size, int flags) {
  const auto next = WEFT_NEXT(recv);
  return readWith([=] { return next(fd, bytes, size, flags); }, fd);
}

ssize_t __recv_chk(int fd, void* bytes, size_t size, size_t room, int flags) {
  const auto next = WEFT_NEXT(__recv_chk);
  return readWith([=] { return next(fd, bytes, size, room, flags); }, fd);
}

ssize_t recvfrom(int fd, void* bytes, size_t size, int flags, sockaddr* address,
                 socklen_t* length) {
  const auto next = WEFT_NEXT(recvfrom);
  return readWith([=] { return next(fd, bytes, size, flags, address, length); }, fd);
}

ssize_t __recvfrom_chk(int fd, void* bytes, size_t size, size_t room, int flags, sockaddr* address,
                       socklen_t* length) {
  const auto next = WEFT_NEXT(__recvfrom_chk);
  return readWith([=] { return next(fd, bytes, size, room, flags, address, length); }, fd);
}

ssize_t recvmsg(int fd, msghdr* message, int flags) {
  const auto next = WEFT_NEXT(recvmsg);
  return readWith([=] { return next(fd, message, flags); }, fd);
}

}  // extern "C"
#pragma GCC visibility pop
