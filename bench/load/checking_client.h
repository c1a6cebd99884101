#pragma once

#include <deque>
#include <string>
#include <vector>

#include "bench/interruption.h"
#include "bench/load_generator.h"
#include "load/memcached_protocol.h"
#include "support/file_descriptor.h"

namespace weft::bench {

// A memcached client that never blocks on a send, and that checks and times every reply.
//
// A key always travels on the same connection, and memcached keeps a connection's requests in
// order, so the right reply is known when the request is sent.
class CheckingClient {
 public:
  CheckingClient(int port, const Workload& workload);

  void send(bool isSet, std::uint32_t key, Clock::time_point planned);

  // Handles the replies that have come. If there are none, sleeps for some until `deadline`.
  void receive(Clock::time_point deadline);

  std::size_t outstanding() const { return outstanding_; }

  // Counts all outstanding requests as missing.
  void giveUp();

  // Where outcomes accumulate. The caller may empty it.
  LoadResult& result() { return result_; }

 private:
  struct Pending {
    Request request;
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

  std::uint32_t valueBytes_;
  support::FileDescriptor epoll_;
  std::vector<Connection> connections_;
  // By key.
  std::vector<std::uint32_t> versions_;
  std::size_t outstanding_ = 0;
  // Kept to reuse its memory.
  std::string rightReply_;
  LoadResult result_;
};

}  // namespace weft::bench
