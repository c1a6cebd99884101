#include "testbed/batched_clients.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <utility>

#include "load/socket_calls.h"
#include "support/error.h"

namespace weft::testbed {
namespace {

constexpr std::size_t kBufferBytes = 16 << 10;

// The longest that an interruption goes unnoticed.
constexpr int kLongestSleepMs = 20;

using Calls = std::array<SocketCalls::Call, BatchedClients::kBatch>;

}  // namespace

BatchedClients::BatchedClients(const Options& options)
    : options_(options),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      calls_(std::make_unique<SocketCalls>(options.mayUseRing ? kBatch : 0)),
      buffers_(kBatch * kBufferBytes) {
  if (!epoll_) support::throwErrno("cannot create an epoll instance");
}

BatchedClients::~BatchedClients() = default;

void BatchedClients::add(support::FileDescriptor socket) {
  sockets_.push_back(std::move(socket));
  watch(EPOLL_CTL_ADD, static_cast<std::uint32_t>(sockets_.size() - 1));
}

void BatchedClients::watch(int operation, std::uint32_t client) {
  epoll_event event{.events = EPOLLIN | EPOLLRDHUP | EPOLLET, .data = {.u32 = client}};
  if (::epoll_ctl(epoll_.get(), operation, sockets_[client].get(), &event) != 0) {
    support::throwErrno("cannot watch a client's socket");
  }
}

void BatchedClients::send(std::uint32_t client, std::string_view bytes) {
  senders_[queued_] = client;
  unsent_[queued_] = bytes;
  if (++queued_ == kBatch) flush();
}

void BatchedClients::flush() {
  Calls all;
  const std::span calls(all.data(), std::exchange(queued_, 0));
  for (std::size_t index = 0; index < calls.size(); ++index) {
    calls[index] = {sockets_[senders_[index]].get(), unsent_[index]};
  }
  calls_->send(calls);
  for (const auto& [socket, bytes, result] : calls) {
    silence_ = {};
    if (result < 0 && result != -EAGAIN) {
      errno = -result;
      support::throwErrno("cannot send to the server");
    }
    // What did not fit into the socket's buffer waits for room.
    const auto rest = bytes.subspan(std::max(result, 0));
    if (!rest.empty() &&
        ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL) != std::ssize(rest)) {
      support::throwErrno("cannot send to the server");
    }
  }
}

bool BatchedClients::poll() {
  throwIfInterrupted();
  flush();
  const auto start = Clock::now();
  std::array<epoll_event, kBatch> events;
  const int count =
      ::epoll_wait(epoll_.get(), events.data(), kBatch, options_.sleeps ? kLongestSleepMs : 0);
  if (count < 0 && errno != EINTR) support::throwErrno("cannot wait for replies");
  readable_.clear();
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const std::uint32_t client = event.data.u32;
    readable_.push_back(client);
    // An end that follows some bytes brings no edge of its own, so ask for the socket again.
    if ((event.events & EPOLLRDHUP) != 0) watch(EPOLL_CTL_MOD, client);
  }
  // A thread of the server may be waiting for this CPU.
  if (readable_.empty()) ::sched_yield();
  const Seconds spent = readable_.empty() || options_.sleeps ? Clock::now() - start : Seconds();
  waited_ += spent;
  silence_ = readable_.empty() ? silence_ + spent : Seconds();
  if (silence_ > options_.patience) throw std::runtime_error("the server stopped answering");
  return !readable_.empty();
}

std::span<const BatchedClients::Arrival> BatchedClients::receive() {
  Calls all;
  const std::span calls(all.data(), readable_.size());
  for (std::size_t index = 0; index < calls.size(); ++index) {
    calls[index] = {sockets_[readable_[index]].get(),
                    std::span(buffers_).subspan(index * kBufferBytes, kBufferBytes)};
  }
  calls_->receive(calls);
  arrivals_.clear();
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const auto& [socket, buffer, result] = calls[index];
    if (result == -EAGAIN) continue;
    if (result <= 0) throw std::runtime_error("the server closed a connection");
    const auto count = static_cast<std::size_t>(result);
    // More may be waiting, and it brings no further edge.
    if (count == buffer.size()) watch(EPOLL_CTL_MOD, readable_[index]);
    arrivals_.push_back({readable_[index], {buffer.data(), count}});
  }
  readable_.clear();
  return arrivals_;
}

}  // namespace weft::testbed
