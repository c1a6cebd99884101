#include "testbed/saturating_load.h"

#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <numeric>
#include <random>
#include <stdexcept>

#include "load/protocol.h"
#include "support/error.h"
#include "support/text.h"
#include "testbed/loopback.h"
#include "testbed/vocabulary.h"

namespace weft::testbed {

SaturatingLoad::SaturatingLoad(int port, const Workload& stored, const Shape& shape, Shard shard)
    : shape_(shape), patience_(stored.patience), connections_(shape.connections) {
  std::vector<std::uint32_t> keys(shard.partOf(stored.keys));
  WEFT_CHECK(shape.depth > 0 && keys.size() >= shape.depth, "a batch needs keys");
  std::iota(keys.begin(), keys.end(), 0);
  std::mt19937 random(shard.index);
  std::ranges::shuffle(keys, random);
  std::bernoulli_distribution isSet(stored.setFraction);
  batches_.resize(keys.size() / shape.depth);
  auto own = keys.begin();
  for (auto& batch : batches_) {
    for (std::uint32_t index = 0; index < shape.depth; ++index) {
      const std::uint32_t key = shard.numberOf(*own++);
      const KeyOperation operation{isSet(random), key, 1, stored.sizeOf(key)};
      appendRequest(stored.protocol, operation, batch.requests);
      appendRightReply(stored.protocol, operation, batch.rightReplies);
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
  auto now = lastAnswer;
  waited_ = {};
  for (bool sending = true; busy > 0;) {
    sending = sending && goOn();
    const auto answeredBefore = answered;
    for (auto& connection : connections_) {
      if (connection.batch == nullptr) continue;
      const auto before = now;
      if (!receive(connection)) {
        throwIfInterrupted();
        now = Clock::now();
        waited_ += now - before;
        if (now - lastAnswer < patience_) continue;
        throw std::runtime_error("the server stopped answering");
      }
      answered += shape_.depth;
      if (sending) {
        send(connection);
      } else {
        --busy;
      }
      now = lastAnswer = Clock::now();
    }
    // A thread of the server may be waiting for this CPU.
    if (answered == answeredBefore) ::sched_yield();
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
    support::throwErrno("cannot write to the server");
  }
}

bool SaturatingLoad::receive(Connection& connection) {
  char buffer[16384];
  const auto length =
      ::recv(connection.socket.get(), buffer, sizeof buffer, shape_.sleeps ? 0 : MSG_DONTWAIT);
  if (length < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (length <= 0) throw std::runtime_error("the server closed a connection");
  const std::string_view got(buffer, length);
  const std::string_view right = connection.batch->rightReplies;
  if (!right.substr(connection.received).starts_with(got)) {
    throw std::runtime_error("the server gave a wrong reply: " +
                             support::printable(got.substr(0, 60)));
  }
  connection.received += got.size();
  if (connection.received < right.size()) return false;
  connection.batch = nullptr;
  return true;
}

}  // namespace weft::testbed
