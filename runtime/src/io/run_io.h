#pragma once

#include <atomic>
#include <cstdint>

#include "io/epoll_backend.h"

namespace weft::detail {

// What all cores of one run share for I/O. The Runtime owns it, and any thread may use it.
struct RunIo {
  explicit RunIo(bool ioUring) : allowsIoUring(ioUring) {}

  static inline std::atomic<std::uint32_t> lastSerial{0};

  // Tells this run from every other, because a Descriptor may outlive it. It is never 0.
  const std::uint32_t serial = ++lastSerial;
  const bool allowsIoUring;
  EpollBackend sharedSet;
};

}  // namespace weft::detail
