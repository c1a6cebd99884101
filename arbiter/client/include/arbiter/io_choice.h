// Which I/O back end a process uses, for `weft status`. The runtime and the host library report it;
// it is not a public interface.
#pragma once

#include <cerrno>
#include <cstdint>

#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

// The first stands for io_uring. Each of the others stands for epoll, and says why. The numbers
// travel to the arbiter, so they are a promise.
enum class IoChoice : std::uint16_t {
  kIoUring = 1,
  // By WEFT_IO_URING=0 or Config::ioUring.
  kSwitchedOff = 2,
  // By a seccomp filter or a sysctl.
  kForbidden = 3,
  // The kernel or this build lacks something that the back end needs.
  kUnsupported = 4,
  // There was no memory or descriptor for a ring.
  kNoResources = 5,
};

constexpr bool isIoChoice(std::uint32_t number) {
  return number >= static_cast<std::uint32_t>(IoChoice::kIoUring) &&
         number <= static_cast<std::uint32_t>(IoChoice::kNoResources);
}

// The outcome of an attempt to set up a ring that ended with this errno, or with 0 for success.
constexpr IoChoice ioChoiceAfter(int error) {
  if (error == 0) return IoChoice::kIoUring;
  if (error == EPERM || error == EACCES) return IoChoice::kForbidden;
  if (error == ENOMEM || error == EMFILE || error == ENFILE) return IoChoice::kNoResources;
  return IoChoice::kUnsupported;
}

// Tells the arbiter, unless it has been told the same. Any thread may call it. It does not wait for
// the arbiter, and the client repeats the last choice after it reconnects. It does nothing if
// `source` did not come from connect(), or if the arbiter is too old to offer the message.
void reportIoChoice(CoreSource& source, IoChoice choice) noexcept;

}  // namespace weft::arbiter
