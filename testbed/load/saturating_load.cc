#include "testbed/saturating_load.h"

#include <algorithm>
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
    : shape_(shape),
      clients_({.sleeps = shape.sleeps, .patience = stored.patience}),
      expected_(shape.connections) {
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
  for (std::uint32_t connection = 0; connection < shape.connections; ++connection) {
    clients_.add(connectToLoopback(port));
    for (std::uint32_t index = 1; index < shape.stride; ++index) {
      unused_.push_back(connectToLoopback(port));
    }
  }
}

std::uint64_t SaturatingLoad::runWhile(const std::function<bool()>& goOn) {
  waitedBefore_ = clients_.waited();
  for (std::uint32_t connection = 0; connection < shape_.connections; ++connection)
    send(connection);
  std::uint64_t answered = 0;
  bool sending = true;
  // `goOn` may be costly, so it is asked only when every connection could have had its turn.
  std::uint32_t untilAsking = 0;
  for (std::uint32_t busy = shape_.connections; busy > 0;) {
    if (!clients_.poll()) continue;
    for (const auto& [connection, bytes] : clients_.receive()) {
      std::string_view& expected = expected_[connection];
      if (!expected.starts_with(bytes)) {
        throw std::runtime_error("the server gave a wrong reply: " +
                                 support::printable(bytes.substr(0, 60)));
      }
      expected.remove_prefix(bytes.size());
      if (!expected.empty()) continue;
      answered += shape_.depth;
      if (sending && untilAsking-- == 0) {
        sending = goOn();
        untilAsking = shape_.connections - 1;
      }
      if (sending) {
        send(connection);
      } else {
        --busy;
      }
    }
  }
  return answered;
}

void SaturatingLoad::send(std::uint32_t connection) {
  const Batch& batch = batches_[nextBatch_++ % batches_.size()];
  expected_[connection] = batch.rightReplies;
  clients_.send(connection, batch.requests);
}

}  // namespace weft::testbed
