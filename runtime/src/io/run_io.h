#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "io/epoll_backend.h"

namespace weft::detail {

// What all cores of one run share for I/O. The Runtime owns it, and any thread may use it.
struct RunIo {
  explicit RunIo(bool ioUring) : allowsIoUring(ioUring) {}

  static inline std::atomic<std::uint32_t> lastSerial{0};

  // Tells this run from every other, because a Descriptor may outlive it. It is never 0.
  const std::uint32_t serial = ++lastSerial;
  const bool allowsIoUring;
  // Whether a core has a ring, and whether one has been refused a ring.
  std::atomic<bool> hasRing{false};
  std::atomic<bool> wasRefusedRing{false};
  // If it is set before the run begins, each core that tries to make a ring calls it, with 0 or the
  // error number.
  std::function<void(int error)> onRingTried;
  EpollBackend sharedSet;
};

}  // namespace weft::detail
