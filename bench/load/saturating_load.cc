#include "bench/saturating_load.h"

#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>

#include "bench/interruption.h"
#include "bench/loopback.h"
#include "load/memcached_protocol.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::bench {

SaturatingLoad::SaturatingLoad(int port, const Workload& stored, const Shape& shape)
    : shape_(shape), patience_(stored.patience), connections_(shape.connections) {
  WEFT_CHECK(shape.depth > 0 && stored.keys >= shape.depth, "a batch needs keys");
  batches_.resize(stored.keys / shape.depth);
  std::uint32_t key = 0;
  for (auto& batch : batches_) {
    for (std::uint32_t index = 0; index < shape.depth; ++index) {
      const Request request{.key = key++, .version = 1, .valueBytes = stored.valueBytes};
      appendRequest(request, batch.requests);
      appendRightReply(request, batch.rightReplies);
    }
  }
  for (auto& connection : connections_) {
    connection.socket = connectToLoopback(port);
    const timeval timeout{.tv_sec = 1};
    ::setsockopt(connection.socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    for (std::uint32_t index = 1; index < shape.stride; ++index) {
      unused_.push_back(connectToLoopback(port));
    }
  }
}

std::uint64_t SaturatingLoad::runWhile(const std::function<bool()>& goOn) {
  for (auto& connection : connections_) send(connection);
  std::uint64_t answered = 0;
  std::size_t busy = connections_.size();
  auto lastAnswer = Clock::now();
  for (bool sending = true; busy > 0;) {
    sending = sending && goOn();
    for (auto& connection : connections_) {
      if (connection.batch == nullptr) continue;
      if (!receive(connection)) {
        throwIfInterrupted();
        if (Clock::now() - lastAnswer < patience_) continue;
        throw std::runtime_error("memcached stopped answering");
      }
      lastAnswer = Clock::now();
      answered += shape_.depth;
      if (sending) {
        send(connection);
      } else {
        --busy;
      }
    }
    throwIfInterrupted();
  }
  return answered;
}

void SaturatingLoad::send(Connection& connection) {
  connection.batch = &batches_[nextBatch_++ % batches_.size()];
  connection.received = 0;
  const auto& requests = connection.batch->requests;
  if (::send(connection.socket.get(), requests.data(), requests.size(), MSG_NOSIGNAL) !=
      std::ssize(requests)) {
    support::throwErrno("cannot write to memcached");
  }
}

bool SaturatingLoad::receive(Connection& connection) {
  char buffer[16384];
  const auto length =
      ::recv(connection.socket.get(), buffer, sizeof buffer, shape_.sleeps ? 0 : MSG_DONTWAIT);
  if (length < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (length <= 0) throw std::runtime_error("memcached closed a connection");
  const std::string_view got(buffer, length);
  const std::string_view right = connection.batch->rightReplies;
  if (!right.substr(connection.received).starts_with(got)) {
    throw std::runtime_error("memcached gave a wrong reply: " +
                             support::printable(got.substr(0, 60)));
  }
  connection.received += got.size();
  if (connection.received < right.size()) return false;
  connection.batch = nullptr;
  return true;
}

}  // namespace weft::bench
