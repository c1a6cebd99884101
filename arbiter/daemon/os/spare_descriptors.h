#pragma once

#include <vector>

#include "support/file_descriptor.h"

namespace weft::arbiter {

// Keeps some of the daemon's file descriptors free. Without one, it could not read /proc or a
// cgroup's files, would take living tasks for dead ones, and could not even accept a connection in
// order to say what is wrong. The server owns this, and only the main thread calls it.
//
// It holds a reserve of open descriptors, and closes them when the others run short. So there is
// room even after somebody has lowered the daemon's limit.
class SpareDescriptors {
 public:
  SpareDescriptors() { review(); }

  // Counts the free descriptors, and takes or gives up the reserve. Returns the count, which stops
  // at a few dozen.
  int review();

  // These throw std::runtime_error, with the remedy, unless there is room for a short exchange, or
  // for something that keeps descriptors for long.
  void requireFew();
  void requireMany();

 private:
  std::vector<support::FileDescriptor> reserve_;
};

}  // namespace weft::arbiter
