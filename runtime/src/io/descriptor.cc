#include "weft/io.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <mutex>
#include <new>

#include "io/inbox.h"
#include "io/io_waits.h"
#include "os/fork_registry.h"
#include "os/stop_edges.h"
#include "weft/blocking_call.h"
#include "weft/statistics.h"
#include "weft/thread.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using detail::Awaited;
using detail::Inbox;
using detail::IoState;
using Kind = IoState::Kind;

// A thread whose calls never block yields after this many.
constexpr int kLongestStreak = 16;

// A call joins its core's batch unless it moves a lot of data, or many in a row have not had to
// wait. Batching would save next to nothing on the first, and slow the second to one call a pass.
constexpr std::size_t kLargestBatched = std::size_t{16} * 1024;
constexpr int kLongestBatchedStreak = 3;

// Parts of up to this size in all are copied together, since send() costs less than sendmsg() and
// can join a batch.
constexpr std::size_t kLargestCopied = 1024;

// A Unix socket gives no edge when its peer's queue has room again, so it is tried this often.
constexpr auto kUnixRetryInterval = 1ms;

std::error_code errorOf(long result) {
  return {result < 0 ? static_cast<int>(-result) : 0, std::system_category()};
}

// What a C library call returned, with a failure as minus its number.
long outcome(long result) { return result < 0 ? -errno : result; }

// Steps I1 to I3 around `call(edges)`, which returns as outcome() does.
template <typename Call>
IoResult<long> retry(IoState* state, Awaited awaited, Deadline deadline,
                     const std::stop_token& stop, Call call) {
  if (state == nullptr) return {0, errorOf(-EBADF)};
  const int streak = state->streak.load(std::memory_order_relaxed) + 1;
  state->streak.store(streak % kLongestStreak, std::memory_order_relaxed);
  if (streak == kLongestStreak && currentCore() != kNoCore) yield();

  for (;;) {
    if (detail::isStopped(stop)) return {0, std::make_error_code(std::errc::operation_canceled)};
    const std::uint64_t seen = state->edges.load(std::memory_order_acquire);
    const long result = call(seen);
    if (result == -EINTR) continue;
    if (result != -EAGAIN) return {std::max(result, 0L), errorOf(result)};
    if (const auto error = awaitEdge(*state, awaited, seen, deadline, stop)) return {0, error};
  }
}

// As retry(), for a call that returns -ENOBUFS if the peer is a Unix socket whose queue is full.
template <typename Call>
IoResult<long> retryForPeersRoom(IoState* state, bool isUnix, Deadline deadline,
                                 const std::stop_token& stop, Call call) {
  for (;;) {
    const IoResult<long> result = retry(state, Awaited::kRoom, deadline, stop, call);
    if (!isUnix || result.error != std::errc::no_buffer_space) return result;
    if (deadline.hasPassed()) return {0, std::make_error_code(std::errc::timed_out)};
    sleep(std::min(Deadline(kUnixRetryInterval).time(), deadline.time()));
  }
}

// Regular files are always "ready", yet may block. So try the page cache, then use a helper.
long transferFile(decltype(&::preadv2) transfer, int fd, const iovec* parts, int count) {
  const long result = outcome(transfer(fd, parts, count, -1, RWF_NOWAIT));
  // Linux 5.9 and 5.10 may return 0 where they should refuse.
  if (result > 0) return result;
  return runBlocking([&] { return outcome(transfer(fd, parts, count, -1, 0)); });
}

long transferFile(decltype(&::preadv2) transfer, int fd, const void* bytes, std::size_t size) {
  const iovec part{const_cast<void*>(bytes), size};
  return transferFile(transfer, fd, &part, 1);
}

long transferSocket(IoState& state, bool isSend, const void* bytes, std::size_t size) {
  const detail::Transfer transfer{state.fd, isSend, const_cast<void*>(bytes), size};
  // A reader with an inbox holds its mutex, and so must not yield.
  const bool isBatched = size != 0 && size <= kLargestBatched && (isSend || !state.inbox) &&
                         state.streak.load(std::memory_order_relaxed) <= kLongestBatchedStreak;
  return isBatched ? detail::transferInBatch(transfer) : transfer.makeCall();
}

long readOnce(IoState& state, std::span<std::byte> buffer) {
  if (state.kind == Kind::kFile)
    return transferFile(::preadv2, state.fd, buffer.data(), buffer.size());
  if (state.kind == Kind::kOther) return outcome(::read(state.fd, buffer.data(), buffer.size()));
  return transferSocket(state, false, buffer.data(), buffer.size());
}

long writeOnce(IoState& state, std::span<const std::byte> data) {
  if (state.kind == Kind::kFile)
    return transferFile(::pwritev2, state.fd, data.data(), data.size());
  if (state.kind == Kind::kOther) return outcome(::write(state.fd, data.data(), data.size()));
  return transferSocket(state, true, data.data(), data.size());
}

long writeOnce(IoState& state, std::span<const ConstBuffer> parts) {
  static_assert(sizeof(ConstBuffer) == sizeof(iovec) && std::is_standard_layout_v<ConstBuffer>);
  const auto* const first = reinterpret_cast<const iovec*>(parts.data());
  const int count = static_cast<int>(std::min<std::size_t>(parts.size(), IOV_MAX));
  if (state.kind == Kind::kFile) return transferFile(::pwritev2, state.fd, first, count);
  if (state.kind == Kind::kOther) return outcome(::writev(state.fd, first, count));
  if (state.kind == Kind::kDatagram && parts.size() > IOV_MAX) return -EMSGSIZE;
  const msghdr message{.msg_iov = const_cast<iovec*>(first),
                       .msg_iovlen = static_cast<std::size_t>(count)};
  return outcome(::sendmsg(state.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

// Calls `writeAll()` while no other thread writes to the descriptor.
template <typename WriteAll>
IoResult<std::size_t> inWritersTurn(IoState* state, Deadline deadline, const std::stop_token& stop,
                                    WriteAll writeAll) {
  if (state == nullptr) return {0, errorOf(-EBADF)};
  // The kernel keeps a datagram whole.
  if (state->kind == Kind::kDatagram) return writeAll();
  if (!state->writing.try_lock()) [[unlikely]] {
    // The holder may have stayed in the parent.
    if (state->epoch != detail::processEpoch.load(std::memory_order_relaxed)) return writeAll();
    if (!state->writing.try_lock_until(deadline, stop)) {
      return {0, std::make_error_code(detail::isStopped(stop) ? std::errc::operation_canceled
                                                              : std::errc::timed_out)};
    }
  }
  const std::lock_guard turn(state->writing, std::adopt_lock);
  return writeAll();
}

// This spares the call that would only find a TCP socket empty. It also makes a connection wait
// for its edge, and so for its turn among the others, however soon its next request arrives.
long readUnlessDrained(IoState& state, std::span<std::byte> buffer, std::uint64_t edges,
                       Deadline deadline) {
  // The edge may be on its way, so the last try is a real one.
  if (state.drainedAt.load(std::memory_order_relaxed) == edges &&
      !state.ended.load(std::memory_order_relaxed) && !deadline.hasPassed()) {
    return -EAGAIN;
  }
  bool isDrained = false;
  const auto fromSocket = [&] {
    const long result = readOnce(state, buffer);
    isDrained = state.kind == Kind::kTcp && result > 0 && result < std::ssize(buffer);
    return result;
  };
  const long result = state.inbox && !state.inbox->isListener()
                          ? state.inbox->take(buffer, isDrained, fromSocket)
                          : fromSocket();
  if (isDrained) state.drainedAt.store(edges, std::memory_order_relaxed);
  return result;
}

long acceptOnce(IoState& state) {
  int fd = -1;
  const auto fromSocket = [&]() -> long {
    fd = ::accept4(state.fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    // That connection is gone, but others may be behind it.
    return fd < 0 && errno == ECONNABORTED ? -EINTR : outcome(fd);
  };
  if (!state.inbox || !state.inbox->isListener()) return fromSocket();
  bool isDrained = false;
  const long result =
      state.inbox->take(std::as_writable_bytes(std::span(&fd, 1)), isDrained, fromSocket);
  return result < 0 ? result : fd;
}

long pollOnce(int fd, short events) {
  pollfd request{fd, events, 0};
  const long ready = outcome(::poll(&request, 1, 0));
  return ready == 0 ? -EAGAIN : ready;
}

int socketOption(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

Kind kindOf(int fd, const struct stat& status) {
  if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) return Kind::kFile;
  if (!S_ISSOCK(status.st_mode)) return Kind::kOther;
  if (socketOption(fd, SO_TYPE) != SOCK_STREAM) return Kind::kDatagram;
  const int domain = socketOption(fd, SO_DOMAIN);
  const bool tcp =
      (domain == AF_INET || domain == AF_INET6) && socketOption(fd, SO_PROTOCOL) == IPPROTO_TCP;
  return tcp ? Kind::kTcp : Kind::kStream;
}

bool isStreamSocket(const IoState& state) {
  return state.kind == Kind::kTcp || state.kind == Kind::kStream;
}

IoResult<SocketAddress> addressOf(int fd, decltype(&::getsockname) ask) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (ask(fd, address, &size) != 0) return {{}, errorOf(-errno)};
  return {{address, size}};
}

std::error_code addInbox(IoState& state, bool isListener) try {
  state.inbox = std::make_shared<Inbox>(state, isListener);
  return {};
} catch (const std::bad_alloc&) {
  return errorOf(-ENOMEM);
}

// Closes `fd` on failure.
std::error_code attach(IoState*& state, int fd, Kind kind) {
  try {
    state = &detail::takeIoState(fd, kind);
    return {};
  } catch (const std::bad_alloc&) {
    ::close(fd);
    return errorOf(-ENOMEM);
  }
}

}  // namespace

IoResult<Descriptor> Descriptor::adopt(int fd) {
  IoResult<Descriptor> result;
  struct stat status {};
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0 || ::fstat(fd, &status) != 0 || ::fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0) {
    result.error = errorOf(-errno);
    if (flags >= 0) ::close(fd);
  } else {
    result.error = attach(result.value.state_, fd, kindOf(fd, status));
  }
  return result;
}

IoResult<Descriptor> Descriptor::socket(int domain, int type, int protocol) {
  const long fd = outcome(::socket(domain, type | SOCK_CLOEXEC, protocol));
  if (fd < 0) return {{}, errorOf(fd)};
  return adopt(static_cast<int>(fd));
}

int Descriptor::fd() const noexcept { return state_ != nullptr ? state_->fd : -1; }

IoResult<SocketAddress> Descriptor::localAddress() const { return addressOf(fd(), ::getsockname); }
IoResult<SocketAddress> Descriptor::peerAddress() const { return addressOf(fd(), ::getpeername); }

std::error_code Descriptor::readAhead() {
  if (state_ == nullptr) return errorOf(-EBADF);
  if (state_->kind != Kind::kTcp) return errorOf(-EOPNOTSUPP);
  if (state_->inbox) return {};
  const bool isListener = socketOption(fd(), SO_ACCEPTCONN) == 1;
  if (const auto error = isListener ? std::error_code() : peerAddress().error) return error;
  return addInbox(*state_, isListener);
}

IoResult<std::size_t> Descriptor::read(std::span<std::byte> buffer, Deadline deadline,
                                       const std::stop_token& stop) {
  const auto attempt = [&](std::uint64_t edges) {
    return readUnlessDrained(*state_, buffer, edges, deadline);
  };
  const auto [count, error] = retry(state_, Awaited::kInput, deadline, stop, attempt);
  return {static_cast<std::size_t>(count), error};
}

IoResult<std::size_t> Descriptor::write(std::span<const std::byte> data, Deadline deadline,
                                        const std::stop_token& stop) {
  return inWritersTurn(state_, deadline, stop, [&]() -> IoResult<std::size_t> {
    std::size_t written = 0;
    do {
      const auto [count, error] = retry(state_, Awaited::kRoom, deadline, stop, [&](std::uint64_t) {
        return writeOnce(*state_, data.subspan(written));
      });
      if (error) return {written, error};
      written += count;
    } while (written < data.size());
    return {written};
  });
}

IoResult<std::size_t> Descriptor::writeParts(std::span<const ConstBuffer> parts, Deadline deadline,
                                             const std::stop_token& stop) {
  std::size_t size = 0;
  for (const ConstBuffer& part : parts) size += part.bytes().size();
  if (size <= kLargestCopied) {
    std::array<std::byte, kLargestCopied> joined;
    auto* end = joined.data();
    for (const ConstBuffer& part : parts) end = std::ranges::copy(part.bytes(), end).out;
    return write(std::span(joined).first(size), deadline, stop);
  }
  return inWritersTurn(state_, deadline, stop, [&]() -> IoResult<std::size_t> {
    // `offset` bytes from the start of `parts` have been written.
    for (std::size_t written = 0, offset = 0; written < size;) {
      for (; offset >= parts.front().bytes().size(); parts = parts.subspan(1)) {
        offset -= parts.front().bytes().size();
      }
      const auto [count, error] = retry(state_, Awaited::kRoom, deadline, stop, [&](std::uint64_t) {
        return offset == 0 ? writeOnce(*state_, parts)
                           : writeOnce(*state_, parts.front().bytes().subspan(offset));
      });
      if (error) return {written, error};
      written += count;
      offset += count;
    }
    return {size};
  });
}

IoResult<std::size_t> Descriptor::receiveFrom(std::span<std::byte> buffer, SocketAddress& sender,
                                              Deadline deadline, const std::stop_token& stop) {
  sockaddr_storage address{};
  iovec part{buffer.data(), buffer.size()};
  msghdr message{
      .msg_name = &address, .msg_namelen = sizeof address, .msg_iov = &part, .msg_iovlen = 1};
  const auto [count, error] = retry(state_, Awaited::kInput, deadline, stop, [&](std::uint64_t) {
    return isStreamSocket(*state_) ? -EOPNOTSUPP : outcome(::recvmsg(fd(), &message, MSG_DONTWAIT));
  });
  if (error) return {0, error};
  sender = {reinterpret_cast<sockaddr*>(&address), message.msg_namelen};
  return {static_cast<std::size_t>(count),
          errorOf((message.msg_flags & MSG_TRUNC) != 0 ? -EMSGSIZE : 0)};
}

IoResult<std::size_t> Descriptor::sendTo(ConstBuffer datagram, const SocketAddress& receiver,
                                         Deadline deadline, const std::stop_token& stop) {
  const bool isUnix = receiver.family() == AF_UNIX;
  const auto attempt = [&](std::uint64_t) -> long {
    if (isStreamSocket(*state_)) return -EOPNOTSUPP;
    const long result =
        outcome(::sendto(fd(), datagram.bytes().data(), datagram.bytes().size(),
                         MSG_DONTWAIT | MSG_NOSIGNAL, receiver.data(), receiver.size()));
    return isUnix && result == -EAGAIN ? -ENOBUFS : result;
  };
  const auto [count, error] = retryForPeersRoom(state_, isUnix, deadline, stop, attempt);
  return {static_cast<std::size_t>(count), error};
}

IoResult<Descriptor> Descriptor::accept(Deadline deadline, const std::stop_token& stop) {
  const auto attempt = [&](std::uint64_t) { return acceptOnce(*state_); };
  const auto [fd, error] = retry(state_, Awaited::kInput, deadline, stop, attempt);
  IoResult<Descriptor> result{{}, error};
  if (!error) result.error = attach(result.value.state_, static_cast<int>(fd), state_->kind);
  // Without the memory for an inbox, the connection works all the same.
  if (result && state_->inbox) std::ignore = addInbox(*result.value.state_, false);
  return result;
}

std::error_code Descriptor::connect(const sockaddr* address, socklen_t length, Deadline deadline,
                                    const std::stop_token& stop) {
  // Asking again tells how the attempt went.
  const auto attempt = [&](std::uint64_t) -> long {
    const long result = outcome(::connect(state_->fd, address, length));
    if (result == -EAGAIN) return -ENOBUFS;
    return result == -EINPROGRESS || result == -EALREADY ? -EAGAIN : result;
  };
  const bool isUnix =
      address != nullptr && length >= sizeof(sa_family_t) && address->sa_family == AF_UNIX;
  return retryForPeersRoom(state_, isUnix, deadline, stop, attempt).error;
}

std::error_code Descriptor::waitReadable(Deadline deadline, const std::stop_token& stop) {
  const auto attempt = [&](std::uint64_t) {
    const auto fromSocket = [&] { return pollOnce(fd(), POLLIN); };
    return state_->inbox ? state_->inbox->peek(fromSocket) : fromSocket();
  };
  return retry(state_, Awaited::kInput, deadline, stop, attempt).error;
}

std::error_code Descriptor::waitWritable(Deadline deadline, const std::stop_token& stop) {
  const auto attempt = [&](std::uint64_t) { return pollOnce(fd(), POLLOUT); };
  return retry(state_, Awaited::kRoom, deadline, stop, attempt).error;
}

std::error_code Descriptor::close() noexcept {
  if (state_ == nullptr) return {};
  const int number = fd();
  detail::returnIoState(*std::exchange(state_, nullptr));
  return errorOf(outcome(::close(number)));
}

}  // namespace weft
