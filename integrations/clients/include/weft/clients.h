// For programs that link Weft::clients, which makes the C library's blocking calls park the calling
// user thread instead of its core. That takes no change to the code, and this header is needed only
// to put a limit on those calls.
#pragma once

#include <stop_token>
#include <utility>

#include "weft/deadline.h"
#include "weft/detail/export.h"

namespace weft {

// Puts a deadline and a stop token on the blocking calls that the calling thread makes to the C
// library while this object lives, also from inside a library such as hiredis:
//
//   const weft::WaitLimit limit(100ms, stop);
//   void* reply = redisCommand(context, "GET key");  // Null if it was cut short.
//
// After the deadline, such a call fails with ETIMEDOUT; once a stop is requested, with ECANCELED.
// One that has moved some bytes by then returns their number instead, and getaddrinfo() returns
// EAI_SYSTEM. Calls on non-blocking descriptors and regular files go on working. Weft's own calls
// ignore the limit, and take their own.
//
// Make it a local variable, of a user thread or a plain kernel thread. Other threads do not inherit
// it. An inner limit replaces an outer one for as long as it lives, so one with `Deadline()` lets a
// cancelled thread clean up.
class [[nodiscard]] WaitLimit {
 public:
  explicit WaitLimit(Deadline deadline, std::stop_token stop = {})
      : deadline_(deadline), stop_(std::move(stop)), outer_(install(this)) {}
  WaitLimit(const WaitLimit&) = delete;
  WaitLimit& operator=(const WaitLimit&) = delete;
  ~WaitLimit() { install(outer_); }

  Deadline deadline() const { return deadline_; }
  const std::stop_token& stopToken() const { return stop_; }

 private:
  // Makes `limit` the calling thread's, and returns the one that it had.
  WEFT_API static const WaitLimit* install(const WaitLimit* limit);

  const Deadline deadline_;
  const std::stop_token stop_;
  const WaitLimit* const outer_;
};

}  // namespace weft
