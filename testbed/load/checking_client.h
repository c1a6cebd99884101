#pragma once

#include <deque>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "load/protocol.h"
#include "support/file_descriptor.h"
#include "testbed/load_generator.h"
#include "testbed/vocabulary.h"

namespace weft::testbed {

// A client that never blocks on a send, and that checks and times every reply. A LoadThread owns
// it, and calls it from one thread at a time.
//
// A key always travels on the same connection, and the server keeps a connection's requests in
// order, so the right reply is known when the request is sent. Keys and connections are numbered
// within the shard. In a cluster, a connection has a socket for each node.
class CheckingClient {
 public:
  CheckingClient(const std::vector<int>& ports, const Workload& workload, Shard shard);

  std::uint32_t keys() const { return static_cast<std::uint32_t>(items_.size()); }
  std::uint32_t connections() const {
    return static_cast<std::uint32_t>(connections_.size() / nodes_);
  }
  std::uint32_t randomKeyOf(std::uint32_t connection, std::mt19937_64& random) const;

  void send(bool isSet, std::uint32_t key, Clock::time_point planned);

  // Handles the replies that have come. If there are none, sleeps for some until `deadline`. Tells
  // `onIdle` of each connection whose last request has been answered.
  void receive(Clock::time_point deadline,
               const std::function<void(std::uint32_t connection)>& onIdle = {});

  std::size_t outstanding() const { return outstanding_; }

  // Counts all outstanding requests as missing.
  void giveUp();

  // Where outcomes accumulate. The caller may empty it.
  LoadResult& result() { return result_; }

 private:
  struct Item {
    ItemSize size;
    std::uint32_t version = 0;
    // The index in `connections_` of the socket that it travels on.
    std::uint32_t route = 0;
  };
  struct Pending {
    KeyOperation operation;
    Clock::time_point planned;
  };
  struct Connection {
    // Closed once replies can no longer be matched to requests. Later requests count as missing.
    support::FileDescriptor socket;
    std::string unsent;
    std::string unparsed;
    std::deque<Pending> pending;
    bool awaitsRoom = false;
  };

  void watch(int operation, Connection& connection);
  void flush(Connection& connection);
  void read(Connection& connection);
  void check(const Pending& pending, std::string_view reply, Clock::time_point now);
  void close(Connection& connection, const std::string& cause);
  void noteProblem(const std::string& problem);

  const Protocol protocol_;
  const Shard shard_;
  const std::uint32_t nodes_;
  support::FileDescriptor epoll_;
  // By connection, and then by node.
  std::vector<Connection> connections_;
  // By key.
  std::vector<Item> items_;
  std::size_t outstanding_ = 0;
  // Kept to reuse their memory.
  std::vector<char> readBuffer_;
  std::string rightReply_;
  LoadResult result_;
};

}  // namespace weft::testbed
