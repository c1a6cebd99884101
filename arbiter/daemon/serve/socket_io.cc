#include "daemon/serve/socket_io.h"

#include <sys/time.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "support/error.h"

namespace weft::arbiter {

std::optional<Peer> peerOf(int connection) {
  ucred basic{};
  socklen_t size = sizeof basic;
  if (::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &basic, &size) != 0) return std::nullopt;
  // The first call only asks how many there are.
  size = 0;
  ::getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (::getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
    return std::nullopt;
  }
  groups.push_back(basic.gid);
  return Peer{basic.pid, {basic.uid, std::move(groups)}};
}

Received receive(int connection, bool lookFirst) {
  // One byte more than any message, to tell one from a longer packet.
  std::byte bytes[std::max(sizeof(Message), kMaxHostingPacketBytes) + 1];
  iovec part{bytes, sizeof bytes};
  // Room for the credentials only, so that no descriptor is ever installed.
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))];
  msghdr packet{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  const ssize_t length = ::recvmsg(connection, &packet, MSG_DONTWAIT | (lookFirst ? MSG_PEEK : 0));
  if (length < 0 && (errno == EAGAIN || errno == EINTR)) return {};
  if (length <= 0) return {.kind = Received::Kind::kClosed};

  Received received{.kind = Received::Kind::kPacket};
  const auto content = std::span(bytes).first(length);
  if (isHostingPacket(content)) {
    received.hosting = decodeHostingPacket(content, received.decoded.error);
  } else {
    received.decoded = decodeMessage(content);
  }
  const cmsghdr* header = CMSG_FIRSTHDR(&packet);
  if (header == nullptr || header->cmsg_type != SCM_CREDENTIALS ||
      (packet.msg_flags & MSG_CTRUNC) != 0) {
    received.decoded = {.error = "the message carries descriptors"};
    received.hosting.reset();
  } else {
    std::memcpy(&received.sender, CMSG_DATA(header), sizeof received.sender);
    if (lookFirst) ::recv(connection, nullptr, 0, MSG_DONTWAIT);
  }
  return received;
}

void sendReply(int connection, MessageType type, std::string_view body,
               std::span<const int> pages) {
  Header header{.type = type};
  iovec parts[] = {{&header, sizeof header},
                   {const_cast<char*>(body.data()), std::min(body.size(), kMaxReplyBytes)}};
  msghdr packet{.msg_iov = parts, .msg_iovlen = std::size(parts)};
  alignas(cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = {};
  if (!pages.empty()) {
    WEFT_CHECK(pages.size() <= 2, "too many descriptors for a reply");
    packet.msg_control = control;
    packet.msg_controllen = CMSG_SPACE(pages.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&packet);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(pages.size_bytes());
    std::memcpy(CMSG_DATA(rights), pages.data(), pages.size_bytes());
  }
  ::sendmsg(connection, &packet, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void closeWithoutWaiting(support::FileDescriptor connection) {
  // An unread packet may hold the last reference to a socket with SO_LINGER, whose release waits
  // for as long as its sender chose. Any signal ends that wait.
  struct sigaction interrupt {};
  interrupt.sa_handler = [](int) {};
  interrupt.sa_flags = SA_RESTART;
  ::sigaction(SIGALRM, &interrupt, nullptr);
  constexpr itimerval kEveryMillisecond{{.tv_usec = 1000}, {.tv_usec = 1000}};
  constexpr itimerval kOff{};
  ::setitimer(ITIMER_REAL, &kEveryMillisecond, nullptr);
  connection.reset();
  ::setitimer(ITIMER_REAL, &kOff, nullptr);
}

}  // namespace weft::arbiter
