// Clients of the replicated store, which check every reply and throw if it is wrong.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/vocabulary.h"
#include "testbed/batched_clients.h"

namespace weft::bench {

inline constexpr std::uint32_t kStoreRecords = 10'000;
inline constexpr std::size_t kStoreKeyBytes = 16;
inline constexpr std::size_t kStoreValueBytes = 100;
inline constexpr double kStoreSkew = 0.99;

// Gives every record its first value.
void fillStore(int port);

// The replies to reads of the most popular records.
std::string readPopularRecords(int port);

// A counter from the example's INFO.
double readStoreCounter(int port, const std::string& name);

// Connections to the store, each of which sends its next request as soon as the last is answered. A
// trial owns one of these for each load thread, and only that thread runs it.
class StoreClients {
 public:
  struct Tally {
    // Of the whole run, and from `begin` to `end`.
    double allReplies = 0;
    double replies = 0;
    // The thread's CPU time in that interval, less what it spent looking for replies in vain.
    Seconds work{};
    // Of the replies from `begin` on.
    Samples latenciesUs;
  };

  StoreClients(int port, int count, double writeShare);

  // Sends until `end`, then waits for the last replies.
  Tally run(Clock::time_point begin, Clock::time_point end);

 private:
  struct Operation {
    std::uint32_t record = 0;
    bool isWrite = false;
  };
  struct Client {
    Operation operation;
    Clock::time_point sentAt;
  };

  void send(std::uint32_t index, Clock::time_point now);

  BatchedClients io_;
  std::vector<Client> clients_;
  // Drawn beforehand and used in a circle, to keep the clients cheap.
  std::vector<Operation> operations_;
  std::uint32_t sent_ = 0;
  std::string request_;
};

}  // namespace weft::bench
