#include "client/session.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <limits>
#include <stdexcept>
#include <thread>

#include "protocol/channel.h"
#include "protocol/futex.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

std::uint32_t nextFirstGrantId() {
  static std::atomic<std::uint32_t> next = 0;
  return next.fetch_add(kMaxEntries) & std::numeric_limits<int>::max();
}

}  // namespace

Session::Session(support::FileDescriptor connection)
    : connection_(std::move(connection)), process_(::getpid()), firstGrantId_(nextFirstGrantId()) {}

Session::~Session() {
  if (!page_.empty()) ::munmap(const_cast<GrantEntry*>(page_.data()), page_.size_bytes());
  if (loadPage_ != nullptr) ::munmap(loadPage_, sizeof(LoadRecord));
}

void Session::sayHello(const std::string& path) {
  const std::shared_lock lock(connectionMutex_);
  const Reply reply = ask(connection_.get(), MessageType::kHello, path);
  Welcome welcome;
  if (reply.body.size() >= sizeof welcome) std::memcpy(&welcome, reply.body.data(), sizeof welcome);
  if (reply.body.size() >= sizeof welcome + sizeof features_) {
    std::memcpy(&features_, reply.body.data() + sizeof welcome, sizeof features_);
  }
  if (!reply.grantPage || welcome.entries == 0 || welcome.entries > kMaxEntries) {
    throw std::runtime_error("no shared page came from the arbiter at " + support::printable(path) +
                             "; check this process's limit on open files");
  }
  void* page = ::mmap(nullptr, welcome.entries * sizeof(GrantEntry), PROT_READ,
                      MAP_SHARED | MAP_POPULATE, reply.grantPage.get(), 0);
  if (page == MAP_FAILED) support::throwErrno("cannot map the arbiter's shared page");
  page_ = {static_cast<const GrantEntry*>(page), welcome.entries};
  entries_ = std::vector<LocalEntry>(welcome.entries);
  maxCores_ = static_cast<int>(welcome.maxCores);
  // Cores can be had without it.
  page = ::mmap(nullptr, sizeof(LoadRecord), PROT_READ | PROT_WRITE, MAP_SHARED,
                reply.loadPage.get(), 0);
  if (page != MAP_FAILED) loadPage_ = static_cast<LoadRecord*>(page);
}

void Session::publish(const LoadRecord& record) noexcept {
  if (loadPage_ != nullptr) *loadPage_ = record;
}

void Session::send(const Message& message) noexcept {
  const std::shared_lock lock(connectionMutex_);
  if (connection_ && !outbox_.send(connection_.get(), message) && !revoked_) {
    ::shutdown(connection_.get(), SHUT_RDWR);
  }
}

void Session::serveUntilHangUp() noexcept {
  const std::shared_lock lock(connectionMutex_);
  if (connection_) outbox_.serveUntilHangUp(connection_.get());
}

std::optional<std::uint32_t> Session::takeEntry() {
  for (std::unique_lock lock(entriesMutex_); !ended_; entryFreed_.wait(lock)) {
    for (std::uint32_t entry = 0; entry < entries_.size(); ++entry) {
      if (!std::exchange(entries_[entry].taken, true)) return entry;
    }
  }
  return std::nullopt;
}

void Session::returnEntry(std::uint32_t entry) noexcept {
  // A forked child gets here when it exits, and may have inherited the locks in any state.
  if (::getpid() != process_) return;
  send({.header = {.type = MessageType::kLeave}, .entry = entry});
  const std::lock_guard lock(entriesMutex_);
  entries_[entry].taken = false;
  entryFreed_.notify_one();
}

void Session::keep(int grantId, bool kept) noexcept {
  const std::uint32_t entry = static_cast<std::uint32_t>(grantId) - firstGrantId_;
  if (entry >= entries_.size()) return;
  send({.header = {.type = MessageType::kKeep}, .flags = kept ? kKept : 0, .entry = entry});
}

void Session::protect(pid_t tid) noexcept {
  if ((features_.flags & kProtectsSharedThread) == 0) return;
  send({.header = {.type = MessageType::kProtect}, .tid = tid});
}

void Session::describeIo(IoChoice choice) noexcept {
  if ((features_.flags & kShowsIoChoice) == 0) return;
  send({.header = {.type = MessageType::kDescribeIo}, .flags = static_cast<std::uint32_t>(choice)});
}

std::optional<Session::HeldGrant> Session::block(std::uint32_t entry) {
  LocalEntry& local = entries_[entry];
  const GrantEntry& shared = page_[entry];
  while (!ended_) {
    local.ticket = local.ticket % kMaxTicket + 1;
    const std::uint32_t granted = grantedState(local.ticket);
    send({.header = {.type = MessageType::kBlock},
          .entry = entry,
          .tid = ::gettid(),
          .ticket = local.ticket});

    local.sleeping = true;
    std::uint32_t state = shared.state.load(std::memory_order_acquire);
    while ((state & ~kReleaseWanted) != granted && !ended_) {
      futexWait(shared.state, state);
      state = shared.state.load(std::memory_order_acquire);
    }
    local.sleeping = false;

    // A core that was wanted back before we woke may be another's by now: wait for the next.
    if (state == granted && !revoked_) {
      return HeldGrant{shared.cpu.load(std::memory_order_relaxed),
                       shared.lent.load(std::memory_order_relaxed) != 0, &shared.state, granted};
    }
  }
  return std::nullopt;
}

void Session::sayGoodbye() noexcept {
  constexpr int kPatienceMs = 2000;
  revoked_ = true;
  const std::shared_lock lock(connectionMutex_);
  if (!connection_) return;
  // Unlike close(), this reaches the arbiter even if a forked child holds the socket too.
  ::shutdown(connection_.get(), SHUT_WR);
  waitForHangUp(connection_.get(), kPatienceMs);
  ::shutdown(connection_.get(), SHUT_RDWR);
}

void Session::end() noexcept {
  revoked_ = true;
  {
    const std::lock_guard lock(entriesMutex_);
    ended_ = true;
    entryFreed_.notify_all();
  }
  for (std::size_t entry = 0; entry < entries_.size(); ++entry) {
    while (entries_[entry].sleeping) {
      futexWakeOne(page_[entry].state);
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
  const std::lock_guard lock(connectionMutex_);
  connection_.reset();
}

}  // namespace weft::arbiter
