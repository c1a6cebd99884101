#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <span>

#include "host/launch/settings.h"
#include "host/writes/outbox.h"

namespace weft::host {

// Decides which of one worker's writes are held, and when they are sent. A *pass* is the worker's
// time from one epoll_wait() to the next. Each Worker owns one, and only that thread calls it.
// Every call that takes a `core` needs the thread to be pinned on that core.
class WriteHolder {
 public:
  // A larger write costs more to copy than holding it saves.
  static constexpr std::size_t kLargestWrite = std::size_t{16} * 1024;

  // Sets the process's choice. With kAuto, writes are held if the server's profile allows it.
  static void choose(HoldWrites choice);
  // Whether the process holds any writes. Any thread may call these two.
  static bool isOn() { return choice_.load(std::memory_order_relaxed) != HoldWrites::kNever; }
  // The runtime's monitor calls this at each tick, to send the bytes that wait behind a slow
  // command.
  static void sendOverdue();

  WriteHolder() = default;
  WriteHolder(const WriteHolder&) = delete;
  WriteHolder& operator=(const WriteHolder&) = delete;
  ~WriteHolder();

  bool isEmpty() const { return outbox_ == nullptr || outbox_->isEmpty(); }

  void beginPass(long events);
  void endPass(CoreId core);

  // Whether to try hold() for a write to this socket. Call it once for each write.
  bool wantsToHold(ClientSocket& socket);
  // Returns false if the write must go to the kernel instead.
  bool hold(ClientSocket& socket, int fd, std::span<const iovec> parts, std::size_t size,
            CoreId core);

  // Whether the pass has gone on for so long that endPass() should be called in the middle of it.
  // Call it at each read and write.
  bool isDue();
  // Returns once the kernel has all of the worker's bytes.
  void sendNow(CoreId core) {
    if (!isEmpty()) outbox_->send(core);
  }

 private:
  static constinit inline std::atomic<HoldWrites> choice_ = HoldWrites::kNever;

  // Null until the first write is held.
  Outbox* outbox_ = nullptr;
  // These two wrap.
  std::uint16_t pass_ = 0;
  unsigned calls_ = 0;
  bool isPassBusy_ = false;
  // The fillingSince() of the batch that was last handed off.
  Outbox::Clock::time_point handedOff_;
};

}  // namespace weft::host
