#pragma once

#include <memory>
#include <span>
#include <vector>

#include "hosting/hosting.h"

namespace weft::hosting {

// An io_uring for each core of a hosted run, through which the core makes many sends in one system
// call. Every send completes within that call, so a ring keeps no state that a thread could miss
// when it changes cores. The HostedRun owns it, and it outlives the cores.
class SendRings {
 public:
  // Sets up a ring and drops it. Returns 0, or the number of the error that prevented that.
  static int probe();

  // Cores with ids from 0 to `cores` - 1 get a ring when they first need one.
  explicit SendRings(int cores);
  ~SendRings();

  // Makes the sends at the front of `sends`, and returns how many those were. That is none if the
  // kernel refuses a ring. The caller must be running on `core`.
  std::size_t send(std::span<Send> sends, CoreId core);

 private:
  class Ring;

  std::vector<Ring> rings_;
};

}  // namespace weft::hosting
