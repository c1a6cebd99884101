#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "arbiter/io_choice.h"
#include "client/outbox.h"
#include "protocol/load_record.h"
#include "protocol/messages.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// One connection to one run of the arbiter, with its shared page. Threads share ownership, so the
// page stays mapped for as long as any of them may poll it.
//
// A thread sleeps on its entry of the page, which this process cannot write. So end() cannot change
// the word to close the window before the sleep, and uses this handshake (all seq_cst) instead:
//   sleeper: 1. set sleeping[entry]  2. check ended_  3. futex wait  4. clear sleeping[entry]
//   end():   1. set ended_          2. wake the entry again and again until sleeping[entry] is
//   clear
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
  // Sends what had to be queued, until the connection ends. Only the watcher thread calls it.
  void serveUntilHangUp() noexcept;

  // Writes the load page. Only one thread at a time may call it.
  void publish(const LoadRecord& record) noexcept;

  // Waits for a free entry. Nothing if the session ends first.
  std::optional<std::uint32_t> takeEntry();
  void returnEntry(std::uint32_t entry) noexcept;

  // A grant as block() found it in the page.
  struct HeldGrant {
    int cpu;
    bool lent;
    // The core is the thread's while *word == state.
    const std::atomic<std::uint32_t>* word;
    std::uint32_t state;
  };

  // The Grant::id of the grants to `entry`. It differs from the ids of earlier sessions.
  int grantId(std::uint32_t entry) const { return static_cast<int>(firstGrantId_ + entry); }
  // Does nothing for a grant of another session.
  void keep(int grantId, bool kept) noexcept;

  // Names the application's shared thread, if the arbiter has offered to protect one.
  void protect(pid_t tid) noexcept;
  // Names its I/O back end, if the arbiter has offered to show that.
  void describeIo(IoChoice choice) noexcept;

  // Gives up the core of the calling thread, which owns `entry`, and sleeps until it has another.
  // Nothing if the session ends first.
  std::optional<HeldGrant> block(std::uint32_t entry);

  // True once no core of this session may be used.
  const std::atomic<bool>& revoked() const { return revoked_; }

  // Revokes all cores, and gives the arbiter a moment to move the threads off them.
  void sayGoodbye() noexcept;

  // Revokes all cores, wakes all threads and closes the connection.
  void end() noexcept;

 private:
  // What this process knows about one entry of the grant page.
  struct LocalEntry {
    bool taken = false;        // Guarded by entriesMutex_.
    std::uint32_t ticket = 0;  // Belongs to the thread that took the entry.
    std::atomic<bool> sleeping = false;
  };

  // Shared to use the descriptor, exclusive to close it.
  std::shared_mutex connectionMutex_;
  support::FileDescriptor connection_;
  Outbox outbox_;
  const pid_t process_;
  const std::uint32_t firstGrantId_;
  int maxCores_ = 0;
  Features features_;
  std::span<const GrantEntry> page_;
  // Null if the arbiter sent no such page.
  LoadRecord* loadPage_ = nullptr;

  std::mutex entriesMutex_;
  std::condition_variable entryFreed_;
  std::vector<LocalEntry> entries_;
  std::atomic<bool> ended_ = false;

  // Polled by every core, so it keeps clear of the locks' cache lines.
  alignas(64) std::atomic<bool> revoked_ = false;
};

}  // namespace weft::arbiter
