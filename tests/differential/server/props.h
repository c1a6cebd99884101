// Small things that scenes of several kinds need.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>

#include "record.h"
#include "support/file_descriptor.h"

namespace weft::differential {

// Two connected, blocking descriptors. A scene owns them.
struct Channel {
  enum Kind { kPipe, kSocket };

  explicit Channel(Kind kind = kPipe) {
    std::array<int, 2> ends{};
    require(
        (kind == kPipe ? ::pipe2(ends.data(), O_CLOEXEC)
                       : ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())) == 0,
        "making a channel");
    in.reset(ends[0]);
    out.reset(ends[1]);
  }

  void send() const { require(::write(out.get(), "x\n", 2) == 2, "writing to a channel"); }
  long receive() const {
    std::array<char, 2> bytes{};
    return ::read(in.get(), bytes.data(), bytes.size());
  }

  support::FileDescriptor in;
  support::FileDescriptor out;
};

inline constexpr long kSecond = 1'000'000'000;
// A timeout that is never reached, in seconds.
inline constexpr int kForever = 1000;

inline long nanosecondsOn(clockid_t clock) {
  timespec time{};
  require(::clock_gettime(clock, &time) == 0, "clock_gettime");
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline timespec deadlineIn(long nanoseconds, clockid_t clock = CLOCK_REALTIME) {
  const long time = nanosecondsOn(clock) + nanoseconds;
  return {time / kSecond, time % kSecond};
}

inline sigset_t setOf(int number) {
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, number);
  return set;
}

// `how` is SIG_BLOCK or SIG_UNBLOCK.
inline void changeMask(int how, int number) {
  const sigset_t set = setOf(number);
  ::pthread_sigmask(how, &set, nullptr);
}

inline sigset_t currentMask() {
  sigset_t mask;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return mask;
}

// Waits without any call at all.
template <typename Value>
void spinUntil(const std::atomic<Value>& flag) {
  while (!flag) {
  }
}

}  // namespace weft::differential
