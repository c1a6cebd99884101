#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "support/file_descriptor.h"

namespace weft::bench {

// A blocking memcached client with keys of its own, so that it knows the right reply to everything.
// It keeps changing its connection, and with that the worker that serves it. The soak experiment
// owns several, and one thread at a time calls each.
class SoakClient {
 public:
  struct Counts {
    std::uint64_t requests = 0;
    std::uint64_t largeValues = 0;
    std::uint64_t swaps = 0;
    std::uint64_t connections = 0;
  };

  // Stores its keys. This and the next two throw at a wrong or missing reply.
  SoakClient(int port, int id);

  // One get, set or compare-and-swap, chosen at random.
  void step();
  // Reads back the last acknowledged write of each key.
  void checkAll();

  const Counts& counts() const { return counts_; }

 private:
  std::string nameOf(std::size_t key) const;
  std::string valueOf(std::size_t key, std::uint64_t version) const;

  // Writes the key's next version. With a token it is a compare-and-swap.
  void store(std::size_t key, const std::string& token, const std::string& rightReply);
  // Returns the key's token.
  std::string fetch(std::size_t key);

  void send(const std::string& request);
  void receiveMore();
  std::string take(std::size_t bytes);
  std::string takeLine();

  int port_;
  int id_;
  std::mt19937_64 random_{std::random_device{}()};
  // By key: how many writes have been acknowledged.
  std::vector<std::uint64_t> versions_;
  support::FileDescriptor socket_;
  std::string input_;
  Counts counts_;
};

}  // namespace weft::bench
