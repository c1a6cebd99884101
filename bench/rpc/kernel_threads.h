// What the example store needs of its threads, for kernel threads.
#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/io.h>

#include <atomic>
#include <climits>
#include <mutex>

#include "support/file_descriptor.h"

namespace weft::bench {

enum class Waiting { kSpin, kYield, kBlock };

template <Waiting How>
struct KernelThreads {
  using Mutex = std::mutex;

  static void pause() {
    if (How == Waiting::kYield) ::sched_yield();
  }

  // Lets one thread wait until another has called done() once. The waiting thread owns it. It is
  // not a std::latch, which spins and yields before it blocks.
  class WaitGroup {
   public:
    explicit WaitGroup(int /*count*/) {}

    void done() {
      if (state_.exchange(kDone) == kAwaited) futex(FUTEX_WAKE_PRIVATE, INT_MAX);
    }

    void wait() {
      for (int state = 0; (state = state_.load()) != kDone; pause()) {
        if (How == Waiting::kBlock && state_.compare_exchange_strong(state, kAwaited)) {
          futex(FUTEX_WAIT_PRIVATE, kAwaited);
        }
      }
    }

   private:
    enum : int { kPending, kAwaited, kDone };
    void futex(int operation, int value) {
      ::syscall(SYS_futex, &state_, operation, value, nullptr);
    }

    std::atomic<int> state_{kPending};
  };

  // A socket for the store's connections, each of which owns one and calls it from the pool's
  // threads. The socket's own timeout ends a call that blocks, which saves a poll().
  class Socket {
   public:
    explicit Socket(int fd) : fd_(fd) {}
    int fd() const { return fd_.get(); }

    IoResult<std::size_t> read(std::span<std::byte> buffer, Deadline deadline = {}) {
      for (;; pause()) {
        const ssize_t count =
            ::recv(fd(), buffer.data(), buffer.size(), How == Waiting::kBlock ? 0 : MSG_DONTWAIT);
        if (count >= 0) return {static_cast<std::size_t>(count)};
        if (const auto error = failure(deadline)) return {0, error};
      }
    }

    IoResult<std::size_t> write(std::span<const std::byte> data, Deadline deadline) {
      std::size_t sent = 0;
      while (sent < data.size()) {
        const ssize_t count = ::send(fd(), &data[sent], data.size() - sent, MSG_NOSIGNAL);
        if (count >= 0) {
          sent += count;
        } else if (const auto error = failure(deadline)) {
          return {sent, error};
        }
      }
      return {sent};
    }

   private:
    static std::error_code failure(Deadline deadline) {
      if (errno != EAGAIN && errno != EINTR) return {errno, std::system_category()};
      return deadline.hasPassed() ? std::make_error_code(std::errc::timed_out) : std::error_code();
    }

    support::FileDescriptor fd_;
  };
};

}  // namespace weft::bench
