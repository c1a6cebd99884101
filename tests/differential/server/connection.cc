#include "connection.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cstdio>
#include <cstring>

#include "props.h"
#include "support/raw_syscall.h"

namespace weft::differential {
namespace {

using support::FileDescriptor;
using support::rawSyscall;

long addressOf(const void* object) { return reinterpret_cast<long>(object); }

// The bytes in three parts, of which the second is empty.
std::array<iovec, 3> partsOf(char* bytes, std::size_t size) {
  const std::size_t half = size / 2;
  return {{{bytes, half}, {nullptr, 0}, {bytes + half, size - half}}};
}

// The next two prepare their source unseen, since a write to it would itself send what is held.
long sendFile(int fd, char* bytes, std::size_t size) {
  const FileDescriptor file(::memfd_create("file", MFD_CLOEXEC));
  rawSyscall(SYS_write, file.get(), addressOf(bytes), static_cast<long>(size));
  off_t start = 0;
  return ::sendfile(fd, file.get(), &start, size);
}

long spliceFromPipe(int fd, char* bytes, std::size_t size) {
  const Channel pipe;
  rawSyscall(SYS_write, pipe.out.get(), addressOf(bytes), static_cast<long>(size));
  return ::splice(pipe.in.get(), nullptr, fd, nullptr, size, SPLICE_F_NONBLOCK);
}

}  // namespace

const std::vector<NamedWriter>& plainWriters() {
  using Size = std::size_t;
  static const std::vector<NamedWriter> writers = {
      {"write", [](int fd, char* bytes, Size size) { return ::write(fd, bytes, size); }},
      {"send", [](int fd, char* bytes, Size size) { return ::send(fd, bytes, size, 0); }},
      {"sendto",
       [](int fd, char* bytes, Size size) {
         return ::sendto(fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT, nullptr, 0);
       }},
      {"writev",
       [](int fd, char* bytes, Size size) { return ::writev(fd, partsOf(bytes, size).data(), 3); }},
      {"sendmsg", [](int fd, char* bytes, Size size) {
         auto parts = partsOf(bytes, size);
         const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
         return ::sendmsg(fd, &message, 0);
       }}};
  return writers;
}

const std::vector<NamedWriter>& otherWriters() {
  using Size = std::size_t;
  static const std::vector<NamedWriter> writers = {
      {"sendfile", sendFile},
      {"splice", spliceFromPipe},
      {"sendmmsg",
       [](int fd, char* bytes, Size size) {
         auto parts = partsOf(bytes, size);
         mmsghdr message{.msg_hdr = {.msg_iov = parts.data(), .msg_iovlen = parts.size()}};
         return ::sendmmsg(fd, &message, 1, 0) == 1 ? static_cast<long>(message.msg_len) : -1;
       }},
      {"pwritev2", [](int fd, char* bytes,
                      Size size) { return ::pwritev2(fd, partsOf(bytes, size).data(), 3, -1, 0); }},
      {"SYS_write",
       [](int fd, char* bytes, Size size) { return ::syscall(SYS_write, fd, bytes, size); }},
      {"dprintf", [](int fd, char* bytes, Size size) -> long {
         return ::dprintf(fd, "%.*s", static_cast<int>(size), bytes);
       }}};
  return writers;
}

Listener::Listener(int family)
    : domain(family), socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  // Given no port or no name, the kernel chooses a free one.
  const sockaddr_in any{.sin_family = static_cast<sa_family_t>(domain),
                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const socklen_t size = domain == AF_INET ? sizeof any : sizeof any.sin_family;
  require(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&any), size) == 0 &&
              ::listen(socket.get(), 8) == 0 &&
              ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &addressSize) == 0,
          "listening");
  // Accepted sockets inherit this, and so no write waits for an acknowledgement.
  const int on = 1;
  if (domain == AF_INET) ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Connection::Connection(const Listener& listener, unsigned seed, FileDescriptor peer)
    : listener_(listener), seed_(seed), random_(seed), peer_(std::move(peer)) {
  if (!peer_) peer_.reset(::socket(listener.domain, SOCK_STREAM | SOCK_CLOEXEC, 0));
  require(::connect(peer_.get(), reinterpret_cast<const sockaddr*>(&listener.address),
                    listener.addressSize) == 0,
          "connecting");
}

void Connection::accept() {
  const int listener = listener_.socket.get();
  const auto way = random_() % 3;
  socket_.reset(way == 0 ? ::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)
                         : ::accept(listener, nullptr, nullptr));
  require(fd() >= 0, "accepting");
  int on = 1;
  if (way == 1) require(::fcntl(fd(), F_SETFL, O_NONBLOCK) == 0, "F_SETFL");
  if (way == 2) require(::ioctl(fd(), FIONBIO, &on) == 0, "FIONBIO");
}

// The top bit is the lane. No byte is zero, so that the bytes can be printed as a string.
char Connection::byteAt(Lane lane, std::size_t place) const {
  return static_cast<char>(lane << 7 | (((place + seed_) * 2654435761U) >> 17 & 0x7f) | 1);
}

long Connection::write(std::size_t size, const Writer& writer, Lane lane) {
  std::array<char, 256> few;
  std::vector<char> many(size > few.size() ? size : 0);
  char* const bytes = many.empty() ? few.data() : many.data();
  const std::size_t start = written_[lane];
  for (std::size_t index = 0; index < size; ++index) bytes[index] = byteAt(lane, start + index);
  const long count = writer(fd(), bytes, size);
  // The buffer is the caller's again, so whoever holds the bytes must have copied them.
  std::memset(bytes, 0, size);
  if (count > 0) written_[lane] += count;
  return count;
}

long Connection::write(std::size_t size) {
  return write(size, plainWriters()[random_() % plainWriters().size()].write);
}

void Connection::writeLittle() {
  const std::size_t size = 1 + random_() % 200;
  errno = EDOM;
  require(write(size) == static_cast<long>(size), "a small write to a socket with room");
  if (errno != EDOM) noteError("errno after a successful write", errno);
}

bool Connection::isAllWithKernel() const {
  if (listener_.domain == AF_UNIX) {
    int unread = 0;
    rawSyscall(SYS_ioctl, peer_.get(), FIONREAD, addressOf(&unread));
    return received() + unread >= written();
  }
  tcp_info info{};
  socklen_t size = sizeof info;
  rawSyscall(SYS_getsockopt, fd(), IPPROTO_TCP, TCP_INFO, addressOf(&info), addressOf(&size));
  return info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes >= written();
}

bool Connection::hasEvent(short events) const {
  pollfd entry{.fd = fd(), .events = events};
  timespec noWait{};
  rawSyscall(SYS_ppoll, addressOf(&entry), 1, addressOf(&noWait));
  return (entry.revents & events) != 0;
}

long Connection::receive(std::size_t limit) {
  std::vector<unsigned char> buffer(limit);
  const unsigned char* const bytes = buffer.data();
  const long count = rawSyscall(SYS_recvfrom, peer_.get(), addressOf(bytes),
                                static_cast<long>(limit), MSG_DONTWAIT);
  for (long index = 0; index < count; ++index) {
    const auto lane = static_cast<Lane>(bytes[index] >> 7);
    if (static_cast<char>(bytes[index]) != byteAt(lane, received_[lane]++)) isIntact_ = false;
  }
  // A delayed acknowledgement would keep a small send buffer full for 40 ms.
  const int on = 1;
  rawSyscall(SYS_setsockopt, peer_.get(), IPPROTO_TCP, TCP_QUICKACK, addressOf(&on), sizeof on);
  return count;
}

void Connection::receiveAll() {
  await("all that was reported as written", [&] {
    long count = 1;
    while (received() < written() && count > 0) count = receive();
    return count != -EAGAIN;
  });
}

void Connection::noteDelivery(bool ends) {
  receiveAll();
  long last = 0;
  await("the end of the stream", [&] {
    last = receive();
    return !ends || last != -EAGAIN;
  });
  noteFact("the peer got exactly what was written", isDelivered());
  noteError("its next read", last < 0 ? static_cast<int>(-last) : 0);
}

void Connection::closePeer(bool resets) {
  const linger abrupt{.l_onoff = resets ? 1 : 0, .l_linger = 0};
  rawSyscall(SYS_setsockopt, peer_.get(), SOL_SOCKET, SO_LINGER, addressOf(&abrupt), sizeof abrupt);
  rawSyscall(SYS_close, peer_.release(), 0, 0);
}

void Connection::stopPeerReading() const { rawSyscall(SYS_shutdown, peer_.get(), SHUT_RD, 0); }

}  // namespace weft::differential
