#include "echo_clients.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>

#include "support/error.h"
#include "testbed/loopback.h"

namespace weft::bench {
namespace {

using Message = std::array<std::uint64_t, 8>;

}  // namespace

EchoClients::EchoClients(int port, int count)
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)), clients_(count) {
  // A listener's queue that overflows costs a second, so let the server catch up now and then.
  constexpr int kBetweenRoundTrips = 100;
  for (int index = 0; index < count; ++index) {
    Client& client = clients_[index];
    client.socket = connectToLoopback(port);
    const timeval patience{.tv_sec = 30, .tv_usec = 0};
    ::setsockopt(client.socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = &client}};
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, client.socket.get(), &event) != 0) {
      support::throwErrno("cannot watch a client's socket");
    }
    if (index % kBetweenRoundTrips != 0) continue;
    send(client);
    receive(client);
  }
}

// Closing resets the connection, so that no port stays in TIME_WAIT.
EchoClients::~EchoClients() {
  const linger abort{.l_onoff = 1, .l_linger = 0};
  for (Client& client : clients_) {
    ::setsockopt(client.socket.get(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
  }
}

void EchoClients::send(Client& client) {
  Message message;
  message.fill(client.message = ++lastMessage_);
  client.sentAt = Clock::now();
  if (::send(client.socket.get(), &message, sizeof message, MSG_NOSIGNAL) != sizeof message) {
    support::throwErrno("cannot send to the echo server");
  }
}

void EchoClients::receive(Client& client) {
  Message message{};
  if (::recv(client.socket.get(), &message, sizeof message, MSG_WAITALL) != sizeof message ||
      std::ranges::count(message, client.message) != std::ssize(message)) {
    throw std::runtime_error("the echo server's reply was missing, short or wrong");
  }
}

Samples EchoClients::run(Clock::duration duration) {
  constexpr auto kPatience = std::chrono::seconds(10);
  Samples latencies;
  latencies.reserve(std::size_t{1} << 20);
  const auto end = Clock::now() + duration;
  for (Client& client : clients_) send(client);
  std::array<epoll_event, 256> events;
  auto lastReply = Clock::now();
  for (std::size_t outstanding = clients_.size(); outstanding != 0; throwIfInterrupted()) {
    // The client polls, so that no server pays for waking it.
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    if (Clock::now() - lastReply > kPatience && count <= 0) {
      throw std::runtime_error("the echo server stopped answering");
    }
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      Client& client = *static_cast<Client*>(event.data.ptr);
      receive(client);
      lastReply = Clock::now();
      latencies.push_back(
          std::chrono::duration<double, std::micro>(lastReply - client.sentAt).count());
      if (lastReply < end) {
        send(client);
      } else {
        --outstanding;
      }
    }
  }
  return latencies;
}

}  // namespace weft::bench
