#include "testbed/loopback.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string>

#include "support/error.h"
#include "support/text.h"

namespace weft::testbed {

support::FileDescriptor connectToLoopback(int port) {
  support::FileDescriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  if (!socket || ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    support::throwErrno("cannot connect to 127.0.0.1:" + std::to_string(port));
  }
  return socket;
}

std::string askUntilClosed(int port, const std::string& request) {
  const auto socket = connectToLoopback(port);
  const timeval timeout{.tv_sec = 60};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  if (::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    support::throwErrno("cannot write to the server");
  }
  std::string reply;
  for (char buffer[4096];;) {
    const auto length = TEMP_FAILURE_RETRY(::recv(socket.get(), buffer, sizeof buffer, 0));
    if (length == 0 || (length < 0 && errno == ECONNRESET)) return reply;
    if (length < 0)
      support::throwErrno("the server did not answer `" + support::printable(request) + "`");
    reply.append(buffer, length);
  }
}

int findFreePort() {
  const support::FileDescriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (!socket || ::bind(socket.get(), generic, size) != 0 ||
      ::getsockname(socket.get(), generic, &size) != 0) {
    support::throwErrno("cannot find a free port on 127.0.0.1");
  }
  // A server may need two ports, and binds neither before it has both. The kernel cannot choose
  // this one again while its socket is open.
  static std::atomic<int> last = 0;
  const int port = ntohs(address.sin_port);
  return last.exchange(port) == port ? findFreePort() : port;
}

}  // namespace weft::testbed
