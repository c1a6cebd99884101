#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "client/outbox.h"
#include "protocol/load_record.h"
#include "protocol/messages.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// One connection to one run of the arbiter, with its shared page. Threads share ownership, so the
// page stays mapped for as long as any of them may poll it.
//
// A thread sleeps on its slot of the page, which this process cannot write. So end() cannot change
// the word to close the window before the sleep, and uses this handshake (all seq_cst) instead:
//   sleeper: 1. set sleeping[slot]  2. check ended_  3. futex wait  4. clear sleeping[slot]
//   end():   1. set ended_          2. wake the slot again and again until sleeping[slot] is clear
class Session {
 public:
  explicit Session(support::FileDescriptor connection);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Registers the process. Throws std::runtime_error. Of the functions below, only
  // sayGoodbye() may be called before this has returned.
  void sayHello(const std::string& path);

  int maxCores() const { return maxCores_; }

  // Never waits. A failure breaks the connection.
  void send(const Message& message) noexcept;
  // For one thread, which sends what had to be queued until the connection ends.
  void serveUntilHangUp() noexcept;

  // For one thread at a time.
  void publish(const LoadRecord& record) noexcept;

  // Waits for a free slot. Nothing if the session ends first.
  std::optional<std::uint32_t> takeSlot();
  void returnSlot(std::uint32_t slot) noexcept;

  struct Tenure {
    int cpu;
    bool lent;
    // The core is the thread's while *word == state.
    const std::atomic<std::uint32_t>* word;
    std::uint32_t state;
  };

  // What names the grants to `slot`. It tells them from those of the sessions before this one.
  int grantId(std::uint32_t slot) const { return static_cast<int>(firstGrantId_ + slot); }
  // Does nothing for a grant of another session.
  void keep(int grantId, bool kept) noexcept;

  // Gives up the core of the calling thread, which owns `slot`, and sleeps until it has another.
  // Nothing if the session ends first.
  std::optional<Tenure> block(std::uint32_t slot);

  // True once no core of this session may be used.
  const std::atomic<bool>& revoked() const { return revoked_; }

  // Revokes all cores, and gives the arbiter a moment to move the threads off them.
  void sayGoodbye() noexcept;

  // Revokes all cores, wakes all threads and closes the connection.
  void end() noexcept;

 private:
  struct LocalSlot {
    bool taken = false;        // Guarded by slotsMutex_.
    std::uint32_t ticket = 0;  // Belongs to the thread that took the slot.
    std::atomic<bool> sleeping = false;
  };

  // Shared to use the descriptor, exclusive to close it.
  std::shared_mutex connectionMutex_;
  support::FileDescriptor connection_;
  Outbox outbox_;
  const pid_t process_;
  const std::uint32_t firstGrantId_;
  int maxCores_ = 0;
  std::span<const Slot> page_;
  // Null if the arbiter sent no such page.
  LoadRecord* loadPage_ = nullptr;

  std::mutex slotsMutex_;
  std::condition_variable slotFreed_;
  std::vector<LocalSlot> slots_;
  std::atomic<bool> ended_ = false;

  // Polled by every core, so it keeps clear of the locks' cache lines.
  alignas(64) std::atomic<bool> revoked_ = false;
};

}  // namespace weft::arbiter
