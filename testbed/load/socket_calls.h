#pragma once

#include <memory>
#include <span>

struct io_uring;  // NOLINT(readability-identifier-naming): the name is liburing's.

namespace weft::testbed {

// Makes several sends or receives, none of which waits, in one entry to the kernel. Where io_uring
// is refused or liburing is absent, it makes a system call for each. A BatchedClients owns it, and
// calls it from one thread at a time.
class SocketCalls {
 public:
  struct Call {
    int socket = -1;
    std::span<char> bytes;
    // The number of bytes that were sent or received, or minus the error number.
    int result = 0;
  };

  // With a `ringSize` of 0 it does without io_uring. Otherwise no batch may be larger than that.
  explicit SocketCalls(unsigned ringSize);

  // Each fills in the calls' results.
  void send(std::span<Call> calls) { make(calls, true); }
  void receive(std::span<Call> calls) { make(calls, false); }

 private:
  void make(std::span<Call> calls, bool sends);

  std::shared_ptr<io_uring> ring_;
};

}  // namespace weft::testbed
