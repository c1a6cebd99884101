// weft-peer-echo threads|reactor: the echo servers that examples/echo_server.cc is compared with.
// Like it, each listens on a free loopback port and prints the number.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <string_view>
#include <thread>

#include "support/error.h"

namespace {

// False when the client has gone. Its messages are small and it waits for each, so there is room.
bool echoOnce(int client) {
  std::array<char, 1024> buffer;
  const ssize_t count = ::recv(client, buffer.data(), buffer.size(), 0);
  return count > 0 && ::send(client, buffer.data(), count, MSG_NOSIGNAL) == count;
}

int listenOnLoopback() {
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  ::setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(listener, name, size) != 0 || ::listen(listener, SOMAXCONN) != 0) {
    weft::support::throwErrno("cannot listen on loopback");
  }
  ::getsockname(listener, name, &size);
  std::printf("%d\n", ntohs(address.sin_port));
  std::fflush(stdout);
  return listener;
}

int acceptClient(int listener) {
  const int client = ::accept(listener, nullptr, nullptr);
  if (client < 0) weft::support::throwErrno("cannot accept; raise ulimit -n");
  return client;
}

[[noreturn]] void serveWithThreads(int listener) {
  for (;;) {
    std::thread([client = acceptClient(listener)] {
      while (echoOnce(client)) {
      }
      ::close(client);
    }).detach();
  }
}

[[noreturn]] void serveWithReactor(int listener) {
  const int epoll = ::epoll_create1(0);
  const auto watch = [epoll](int fd) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
    ::epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
  };
  watch(listener);
  for (std::array<epoll_event, 256> events;;) {
    const int count = ::epoll_wait(epoll, events.data(), events.size(), -1);
    for (int index = 0; index < count; ++index) {
      const int fd = events[index].data.fd;
      if (fd == listener) {
        watch(acceptClient(listener));
      } else if (!echoOnce(fd)) {
        ::close(fd);
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view kind = argc == 2 ? argv[1] : "";
  if (kind == "threads") serveWithThreads(listenOnLoopback());
  if (kind == "reactor") serveWithReactor(listenOnLoopback());
  std::fputs("usage: weft-peer-echo threads|reactor\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-peer-echo: %s\n", error.what());
  return 1;
}
