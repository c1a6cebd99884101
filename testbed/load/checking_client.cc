#include "load/checking_client.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>
#include <span>

#include "load/cluster_slots.h"
#include "support/error.h"
#include "support/text.h"
#include "testbed/loopback.h"

namespace weft::testbed {
namespace {

constexpr std::size_t kReadBytes = 128 << 10;

std::string excerpt(std::string_view reply) {
  return support::printable(support::trim(reply.substr(0, 60)));
}

}  // namespace

CheckingClient::CheckingClient(const std::vector<int>& ports, const Workload& workload, Shard shard)
    : protocol_(workload.protocol),
      shard_(shard),
      nodes_(static_cast<std::uint32_t>(ports.size())),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      connections_(shard.partOf(workload.connections) * ports.size()),
      items_(shard.partOf(workload.keys)),
      readBuffer_(kReadBytes) {
  WEFT_CHECK(connections() > 0 && keys() > 0, "a load needs connections and keys");
  for (std::uint32_t key = 0; key < keys(); ++key) {
    Item& item = items_[key];
    item.size = workload.sizeOf(shard.numberOf(key));
    item.route = key % connections() * nodes_;
    if (nodes_ == 1) continue;
    item.route += nodeOf(slotOf(keyOf({.key = shard.numberOf(key), .size = item.size})), nodes_);
  }
  if (!epoll_) support::throwErrno("cannot create an epoll instance");
  for (std::size_t index = 0; index < connections_.size(); ++index) {
    connections_[index].socket = connectToLoopback(ports[index % nodes_]);
    watch(EPOLL_CTL_ADD, connections_[index]);
  }
}

std::uint32_t CheckingClient::randomKeyOf(std::uint32_t connection, std::mt19937_64& random) const {
  WEFT_CHECK(connection < keys(), "a closed loop needs a key for each connection");
  const Shard own{connection, connections()};
  return own.numberOf(
      std::uniform_int_distribution<std::uint32_t>(0, own.partOf(keys()) - 1)(random));
}

void CheckingClient::send(bool isSet, std::uint32_t key, Clock::time_point planned) {
  auto& connection = connections_[items_[key].route];
  if (!connection.socket) {
    ++result_.missing;
    return;
  }
  Item& item = items_[key];
  if (isSet || protocol_ == Protocol::kGateway) ++item.version;
  const KeyOperation operation{isSet, shard_.numberOf(key), item.version, item.size};
  appendRequest(protocol_, operation, connection.unsent);
  connection.pending.push_back({operation, planned});
  ++outstanding_;
  if (!connection.awaitsRoom) flush(connection);
}

void CheckingClient::receive(Clock::time_point deadline,
                             const std::function<void(std::uint32_t connection)>& onIdle) {
  const auto wait = std::max(deadline - Clock::now(), Clock::duration::zero());
  const timespec timeout{wait / std::chrono::seconds(1), (wait % std::chrono::seconds(1)).count()};
  epoll_event events[64];
  const int count = ::epoll_pwait2(epoll_.get(), events, std::size(events), &timeout, nullptr);
  if (count < 0 && errno != EINTR) support::throwErrno("cannot wait for replies");
  for (const auto& event : std::span(events, std::max(count, 0))) {
    auto& connection = *static_cast<Connection*>(event.data.ptr);
    if ((event.events & ~EPOLLOUT) != 0) read(connection);
    if ((event.events & EPOLLOUT) != 0 && connection.socket) flush(connection);
    if (onIdle && connection.socket && connection.pending.empty()) {
      onIdle(static_cast<std::uint32_t>(&connection - connections_.data()) / nodes_);
    }
  }
}

void CheckingClient::giveUp() {
  for (auto& connection : connections_) {
    if (!connection.pending.empty()) close(connection, "the server did not answer in time");
  }
}

void CheckingClient::watch(int operation, Connection& connection) {
  epoll_event event{.events = connection.awaitsRoom ? EPOLLIN | EPOLLOUT : 0U | EPOLLIN,
                    .data = {.ptr = &connection}};
  if (::epoll_ctl(epoll_.get(), operation, connection.socket.get(), &event) != 0) {
    support::throwErrno("cannot watch a connection");
  }
}

void CheckingClient::flush(Connection& connection) {
  const auto sent = ::send(connection.socket.get(), connection.unsent.data(),
                           connection.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) return close(connection, "the server closed a connection");
  if (sent > 0) connection.unsent.erase(0, sent);
  if (connection.awaitsRoom == connection.unsent.empty()) {
    connection.awaitsRoom = !connection.unsent.empty();
    watch(EPOLL_CTL_MOD, connection);
  }
}

void CheckingClient::read(Connection& connection) {
  const auto received =
      ::recv(connection.socket.get(), readBuffer_.data(), readBuffer_.size(), MSG_DONTWAIT);
  if (received < 0 && errno == EAGAIN) return;
  if (received <= 0) return close(connection, "the server closed a connection");
  const auto now = Clock::now();

  std::string_view input = connection.unparsed.append(readBuffer_.data(), received);
  while (!input.empty()) {
    if (connection.pending.empty()) {
      ++result_.wrong;
      return close(connection, "got \"" + excerpt(input) + "\" without having asked");
    }
    const auto length = replyLength(protocol_, input);
    if (length == 0) break;
    check(connection.pending.front(), input.substr(0, length), now);
    connection.pending.pop_front();
    --outstanding_;
    input.remove_prefix(length);
  }
  connection.unparsed.erase(0, connection.unparsed.size() - input.size());
}

void CheckingClient::check(const Pending& pending, std::string_view reply, Clock::time_point now) {
  rightReply_.clear();
  appendRightReply(protocol_, pending.operation, rightReply_);
  if (isSameReply(protocol_, reply, rightReply_)) {
    const std::chrono::duration<double, std::micro> latency = now - pending.planned;
    result_.latenciesUs.push_back(latency.count());
  } else {
    ++result_.wrong;
    noteProblem("got \"" + excerpt(reply) + "\" in place of \"" + excerpt(rightReply_) + "\"");
  }
}

void CheckingClient::close(Connection& connection, const std::string& cause) {
  noteProblem(cause);
  result_.missing += connection.pending.size();
  outstanding_ -= connection.pending.size();
  // Closing alone would not end the watch while a child that is being started shares the socket.
  watch(EPOLL_CTL_DEL, connection);
  connection = {};
}

void CheckingClient::noteProblem(const std::string& problem) {
  if (result_.firstProblem.empty()) result_.firstProblem = problem;
}

}  // namespace weft::testbed
