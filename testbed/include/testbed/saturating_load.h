// A closed loop for memcached or Redis on loopback, which costs its client as little as it can.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/file_descriptor.h"
#include "testbed/batched_clients.h"
#include "testbed/load_generator.h"

namespace weft::testbed {

// One thread's share of a load that keeps a server saturated. An experiment or a test owns one for
// each such thread, and only that thread runs it.
class SaturatingLoad {
 public:
  struct Shape {
    std::uint32_t connections = 128;
    // How many requests a connection sends at once.
    std::uint32_t depth = 1;
    // It opens this many connections for each that it uses. With the number of a server's workers
    // here, one of them gets all the load.
    std::uint32_t stride = 1;
    // Whether to sleep for replies, which makes the server pay for waking the client.
    bool sleeps = false;
  };

  // Connects. The keys of `stored` must be as LoadGenerator::preload() left them, and stay so: its
  // sets store the same values again.
  SaturatingLoad(int port, const Workload& stored, const Shape& shape, Shard shard = {});

  // Loads the server from the calling thread while `goOn`, and returns how many requests it
  // answered. Throws at a wrong or missing reply, and when interrupted.
  std::uint64_t runWhile(const std::function<bool()>& goOn);

  // How much of the last run it spent waiting for replies.
  Seconds waited() const { return clients_.waited() - waitedBefore_; }

 private:
  struct Batch {
    std::string requests;
    std::string rightReplies;
  };

  void send(std::uint32_t connection);

  const Shape shape_;
  std::vector<Batch> batches_;
  std::size_t nextBatch_ = 0;
  BatchedClients clients_;
  Seconds waitedBefore_{};
  // For each connection, the part of the right replies that has yet to come.
  std::vector<std::string_view> expected_;
  std::vector<support::FileDescriptor> unused_;
};

}  // namespace weft::testbed
