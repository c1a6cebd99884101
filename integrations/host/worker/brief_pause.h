#pragma once

#include <ctime>

#include "support/raw_syscall.h"

namespace weft::host {

// Not nanosleep(), at which the caller could be cancelled.
inline void pauseBriefly() {
  constexpr timespec kPause{.tv_nsec = 50'000};
  support::rawSyscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, reinterpret_cast<long>(&kPause));
}

}  // namespace weft::host
