#include "protocol/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <stdexcept>

#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

bool waitFor(int connection, short events, int timeoutMs) {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + std::chrono::milliseconds(timeoutMs);
  for (pollfd entry{.fd = connection, .events = events};;) {
    const int ready = ::poll(&entry, 1, timeoutMs);
    if (ready >= 0 || errno != EINTR) return ready > 0;
    if (timeoutMs < 0) continue;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
    timeoutMs = std::max(0, static_cast<int>(left.count()));
  }
}

[[noreturn]] void fail(const std::string& path, const std::string& what) {
  throw std::runtime_error("the arbiter at " + support::printable(path) + " " + what);
}

}  // namespace

sockaddr_un socketAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    throw std::runtime_error("cannot use '" + support::printable(path) +
                             "' as a socket; give a path of 1 to 107 bytes");
  }
  path.copy(address.sun_path, path.size());
  return address;
}

support::FileDescriptor connectTo(const std::string& path, std::chrono::milliseconds patience) {
  const sockaddr_un address = socketAddress(path);
  support::FileDescriptor connection(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!connection) support::throwErrno("cannot create a socket");
  connection.moveOutOfTheWay();
  // Bounds connect() as well as send().
  const timeval limit{patience.count() / 1000, patience.count() % 1000 * 1000};
  ::setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (TEMP_FAILURE_RETRY(::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address),
                                   sizeof address)) == 0) {
    return connection;
  }
  const int cause = errno;
  if (cause == EACCES) {
    fail(path,
         "is closed to this user; join the group weft (or weft-monitor, to read its status), or "
         "get a rule in its configuration");
  }
  throw std::runtime_error("no arbiter answers at " + support::printable(path) + " (" +
                           std::strerror(cause) + "); start weft-arbiter or name its socket");
}

bool sendMessage(int connection, const Message& message) noexcept {
  return TEMP_FAILURE_RETRY(::send(connection, &message, sizeof message, MSG_NOSIGNAL)) > 0;
}

bool waitForHangUp(int connection, int timeoutMs) noexcept {
  return waitFor(connection, POLLRDHUP, timeoutMs);
}

Reply ask(int connection, MessageType type, const std::string& path,
          std::chrono::milliseconds patience) {
  // If this fails, a refusal may still be there to read.
  sendMessage(connection, {.header = {.type = type}});
  return awaitReply(connection, path, patience);
}

Reply awaitReply(int connection, const std::string& path, std::chrono::milliseconds patience) {
  waitFor(connection, POLLIN, static_cast<int>(patience.count()));
  auto reply = takeReply(connection, path, kMaxReplyBytes);
  if (!reply) fail(path, "does not answer; check that it is not stopped");
  return std::move(*reply);
}

std::optional<Reply> takeReply(int connection, const std::string& path, std::size_t mostBytes) {
  Header header;
  Reply reply{.body = std::string(mostBytes, '\0')};
  iovec parts[] = {{&header, sizeof header}, {reply.body.data(), reply.body.size()}};
  int pages[] = {-1, -1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof pages)];
  msghdr packet{.msg_iov = parts,
                .msg_iovlen = std::size(parts),
                .msg_control = control,
                .msg_controllen = sizeof control};
  const auto receive = [&] {
    return ::recvmsg(connection, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  };
  ssize_t length = receive();
  // Closing with our message unread raises this error once, ahead of the refusal.
  if (length < 0 && errno == ECONNRESET) length = receive();
  if (length < 0 && errno == EAGAIN) return std::nullopt;
  if (length <= 0) fail(path, "closed the connection; see its log");

  const cmsghdr* attached = CMSG_FIRSTHDR(&packet);
  if (attached != nullptr && attached->cmsg_type == SCM_RIGHTS) {
    std::memcpy(pages, CMSG_DATA(attached),
                std::min(sizeof pages, attached->cmsg_len - CMSG_LEN(0)));
    reply.grantPage.reset(pages[0]);
    reply.loadPage.reset(pages[1]);
  }
  if (length < static_cast<ssize_t>(sizeof header) || header.magic != kMagic) {
    fail(path, "does not speak Weft's protocol; check the socket's path");
  }
  reply.body.resize(length - sizeof header);
  if (header.type == MessageType::kRefused) {
    // This is how an earlier release refuses the messages that were added with other sizes.
    if (reply.body == "the message has the wrong size" ||
        reply.body == "the message type is unknown") {
      throw ArbiterTooOld("the arbiter at " + support::printable(path) +
                          " is too old for this; upgrade weft-arbiter and restart it");
    }
    fail(path, "refused: " + support::printable(reply.body));
  }
  if (header.version != kProtocolVersion || header.type != MessageType::kAccepted) {
    fail(path, "speaks another protocol version; use the same release of Weft on both sides");
  }
  return reply;
}

}  // namespace weft::arbiter
