// Whether a hosted server can send through io_uring, and whether it does.
#pragma once

#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>

#include "support/file_descriptor.h"
#include "support/files.h"

namespace weft::test {

// Whether the kernel gives this process the kind of ring that Weft asks for.
inline bool kernelOffersRings() {
  io_uring_params parameters{.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN};
  const support::FileDescriptor ring(
      static_cast<int>(::syscall(SYS_io_uring_setup, 1, &parameters)));
  return ring.get() >= 0;
}

// A core makes its ring when it first has bytes to send to several sockets.
inline bool hasRing(pid_t pid) {
  const auto maps = support::readFile("/proc/" + std::to_string(pid) + "/maps").value_or("");
  return maps.find("[io_uring]") != std::string::npos;
}

}  // namespace weft::test
