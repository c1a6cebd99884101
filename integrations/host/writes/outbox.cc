#include "host/writes/outbox.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "host/writes/mapped_object.h"
#include "weft/statistics.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;
using Clock = Outbox::Clock;
using support::rawSyscall;

// Bytes are held only if the socket's buffer has room for them. A kernel that is out of memory may
// refuse them all the same. A batch then waits this long for it, and holding pauses.
constexpr auto kLongestWaitForMemory = 1s;
constexpr auto kPauseAfterRefusal = 10s;

constinit std::atomic<Clock::time_point> pausedUntil{};

// The thread is copying the server's bytes. If their address is bad, the handler of that fault
// finds this set, and must not wait for the lock that its own thread holds.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<bool> isCopying = false;

bool isUnfinished(const hosting::Send& send) {
  return send.result == -EAGAIN || send.result == -ENOMEM || send.result == -ENOBUFS ||
         (send.result >= 0 && send.result < std::ssize(send.bytes));
}

// The client must not get the bytes that follow a gap, nor take the end for a clean one. Connecting
// to no address resets a TCP connection.
void abortConnection(int fd) {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  rawSyscall(SYS_connect, fd, reinterpret_cast<long>(&nowhere), sizeof nowhere);
  rawSyscall(SYS_shutdown, fd, SHUT_RDWR, 0);
}

void finishRefusedSends(std::span<hosting::Send> sends) {
  const Clock::time_point deadline = Clock::now() + kLongestWaitForMemory;
  pausedUntil.store(deadline + kPauseAfterRefusal);
  while (std::ranges::any_of(sends, isUnfinished)) {
    // A socket that lacks memory can be writable, so there is no event to wait for.
    const timespec pause = support::toTimespec(200us);
    rawSyscall(SYS_ppoll, 0, 0, reinterpret_cast<long>(&pause));
    const bool isLate = Clock::now() >= deadline;
    for (hosting::Send& send : sends) {
      if (!isUnfinished(send)) continue;
      send.bytes = send.bytes.subspan(std::max(send.result, 0L));
      hosting::sendAll({&send, 1}, kNoCore);
      if (!isLate || !isUnfinished(send)) continue;
      abortConnection(send.fd);
      send.result = -ECONNRESET;
    }
  }
}

}  // namespace

Outbox* Outbox::borrow() {
  for (Outbox* outbox = first(); outbox != nullptr; outbox = outbox->next_) {
    if (!outbox->isBorrowed_.exchange(true)) return outbox;
  }
  auto* const outbox = mapObject<Outbox>();
  if (outbox == nullptr) return nullptr;
  outbox->next_ = first();
  while (!first_.compare_exchange_weak(outbox->next_, outbox)) continue;
  return outbox;
}

bool Outbox::isKernelShortOfMemory() {
  const Clock::time_point until = pausedUntil.load(std::memory_order_relaxed);
  return until != Clock::time_point() && Clock::now() < until;
}

hosting::Send* Outbox::Batch::sendOf(const ClientSocket& socket) {
  return socket.place < count && sockets[socket.place] == &socket ? &sends[socket.place] : nullptr;
}

bool Outbox::hold(ClientSocket& socket, int fd, std::span<const iovec> parts, std::size_t size) {
  const std::lock_guard lock(fillMutex_);
  Batch& batch = *filling_;
  const bool isMine = socket.holder.load() == this;
  hosting::Send* send = isMine ? batch.sendOf(socket) : nullptr;

  // A socket's bytes must lie together. Earlier ones that are not the batch's last move to its end.
  std::byte* end = batch.bytes.data() + batch.used;
  const std::span<const std::byte> earlier = send != nullptr ? send->bytes : std::span(end, 0);
  const std::size_t moved = earlier.data() + earlier.size() != end ? earlier.size() : 0;
  if (batch.used + moved + size > Batch::kMostBytes || batch.count == Batch::kMostSockets) {
    return false;
  }

  if (Outbox* none = nullptr; !isMine && !socket.holder.compare_exchange_strong(none, this)) {
    return false;
  }
  if (!socket.isHoldable()) {
    if (!isMine) socket.holder.store(nullptr);
    return false;
  }
  if (!isMine) sockets_.store(sockets_ + 1, std::memory_order_release);

  if (send == nullptr) {
    if (batch.count == 0) fillingSince_.store(Clock::now(), std::memory_order_relaxed);
    socket.place = static_cast<std::uint16_t>(batch.count++);
    batch.sockets[socket.place] = &socket;
    send = &batch.sends[socket.place];
    send->fd = fd;
  }
  end = std::copy_n(earlier.data(), moved, end);
  isCopying.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  for (const iovec& part : parts) {
    end = std::copy_n(static_cast<const std::byte*>(part.iov_base), part.iov_len, end);
  }
  isCopying.store(false, std::memory_order_release);
  batch.used += moved + size;
  send->bytes = {end - size - earlier.size(), end};
  return true;
}

void Outbox::send(CoreId core) {
  if (isCopying.load(std::memory_order_relaxed)) return;
  const std::lock_guard sending(sendMutex_);
  Batch* batch = nullptr;
  {
    const std::lock_guard lock(fillMutex_);
    if (filling_->count == 0) return;
    batch = std::exchange(filling_, &batches_[filling_ == batches_.data() ? 1 : 0]);
    fillingSince_.store(Clock::time_point::max(), std::memory_order_relaxed);
  }

  const Clock::time_point start = Clock::now();
  const std::span sends = std::span(batch->sends).first(batch->count);
  hosting::sendAll(sends, core);
  timeSending_.store(timeSending() + (Clock::now() - start), std::memory_order_relaxed);
  if (std::ranges::any_of(sends, isUnfinished)) [[unlikely]] {
    finishRefusedSends(sends);
  }

  const std::lock_guard lock(fillMutex_);
  int released = 0;
  for (std::size_t index = 0; index < sends.size(); ++index) {
    ClientSocket& socket = *batch->sockets[index];
    if (sends[index].result < 0) socket.fail(static_cast<int>(-sends[index].result));
    if (filling_->sendOf(socket) != nullptr) continue;
    socket.holder.store(nullptr, std::memory_order_release);
    ++released;
  }
  batch->count = batch->used = 0;
  sockets_.store(sockets_ - released, std::memory_order_release);
}

bool Outbox::handOff(ThreadClass senderClass) try {
  if (sender_.exchange(Sender::kRunAgain) != Sender::kNone) return true;
  if (createThreadWithClass(senderClass, [this] { runSender(); })) return true;
  sender_.store(Sender::kNone);
  return false;
} catch (const std::exception&) {
  sender_.store(Sender::kNone);
  return false;
}

void Outbox::runSender() {
  for (Sender running = Sender::kRunning;; running = Sender::kRunning) {
    sender_.exchange(running);
    send(currentCore());
    if (sender_.compare_exchange_strong(running, Sender::kNone)) return;
    yield();
  }
}

}  // namespace weft::host
