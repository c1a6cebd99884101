#include "host/writes/client_socket.h"

#include <fcntl.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <fstream>

#include "host/writes/mapped_object.h"
#include "support/raw_syscall.h"

namespace weft::host {
namespace {

using support::rawSyscall;
constexpr auto kRelaxed = std::memory_order_relaxed;

// What a socket without a TCP_NOTSENT_LOWAT of its own has.
int systemsMostUnsent = INT_MAX;

// The kernel charges a socket for the memory that a send takes. That is rounded up, to twice the
// bytes at worst, and includes a header of about 1 KiB.
long chargeFor(std::size_t size, bool startsSend) {
  return 2 * static_cast<long>(std::min<std::size_t>(size, INT_MAX)) + (startsSend ? 2048 : 0);
}

// Zero if the kernel refuses.
template <typename Value = int>
Value optionOf(int fd, int level, int name) {
  Value value{};
  socklen_t size = sizeof value;
  rawSyscall(SYS_getsockopt, fd, level, name, reinterpret_cast<long>(&value),
             reinterpret_cast<long>(&size));
  return value;
}

}  // namespace

void ClientSocket::prepare() {
  if (long bytes = 0; std::ifstream("/proc/sys/net/ipv4/tcp_notsent_lowat") >> bytes && bytes > 0) {
    systemsMostUnsent = static_cast<int>(std::min<long>(bytes, INT_MAX));
  }
}

void ClientSocket::noteAccepted(int fd) {
  const auto number = static_cast<unsigned>(fd);
  if (number >= kChunks * kPerChunk) return;
  if (find(fd) == nullptr) {
    auto* const chunk = mapObject<std::array<ClientSocket, kPerChunk>>();
    if (chunk == nullptr) return;
    const unsigned end = (number / kPerChunk + 1) * kPerChunk;
    for (unsigned seen = limit_; seen < end && !limit_.compare_exchange_weak(seen, end);) continue;
    ClientSocket* none = nullptr;
    if (!chunks_[number / kPerChunk].compare_exchange_strong(none, chunk->data())) unmap(chunk);
  }
  ClientSocket& socket = *find(fd);
  socket.writes_.store(0, kRelaxed);
  socket.hadSeveralWrites_.store(false, kRelaxed);
  socket.lateError_.store(0, kRelaxed);
  socket.writer_.store(0, kRelaxed);
  socket.state_.store(State::kUnchecked);
}

void ClientSocket::forgetAll() {
  for (unsigned chunk = 0; chunk < limit_ / kPerChunk; ++chunk) chunks_[chunk] = nullptr;
  limit_ = 0;
}

void ClientSocket::checkAgain() {
  for (State seen = state_; seen != State::kOther;) {
    if (state_.compare_exchange_weak(seen, State::kUnchecked)) return;
  }
}

bool ClientSocket::check(int fd) {
  const bool isTcp = optionOf(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
  const bool isStream = isTcp || (optionOf(fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX &&
                                  optionOf(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
  const bool suits = isStream && (rawSyscall(SYS_fcntl, fd, F_GETFL, 0) & O_NONBLOCK) != 0;
  const int own = isTcp ? optionOf(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT) : INT_MAX;
  mostUnsent_.store(own > 0 ? own : systemsMostUnsent, kRelaxed);
  room_.store(0, kRelaxed);
  State before = State::kUnchecked;
  return state_.compare_exchange_strong(before, suits ? State::kHoldable : State::kUnsuitable) &&
         suits;
}

// TCP counts what is queued, and a Unix socket what is allocated.
int ClientSocket::askForRoom(int fd) const {
  const auto memory = optionOf<std::array<int, SK_MEMINFO_VARS>>(fd, SOL_SOCKET, SO_MEMINFO);
  return std::min(memory[SK_MEMINFO_SNDBUF], mostUnsent_.load(kRelaxed)) -
         std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
}

bool ClientSocket::reserveRoom(int fd, std::size_t size, bool startsSend) {
  if (!isHoldable() && (state_.load() != State::kUnchecked || !check(fd))) return false;
  const long charge = chargeFor(size, startsSend);
  const std::uint16_t generation = generation_.load(kRelaxed);
  long room = roomGeneration_.load(kRelaxed) == generation ? room_.load(kRelaxed) : 0;
  // The kernel's answer would not count the bytes that are being held.
  if (room < charge && holder.load() == nullptr) {
    room = askForRoom(fd);
    roomGeneration_.store(generation, kRelaxed);
  }
  room_.store(static_cast<int>(room < charge ? 0 : room - charge), kRelaxed);
  return room >= charge;
}

void ClientSocket::noteDirectWrite(std::size_t size) {
  room_.store(static_cast<int>(std::max(room_.load(kRelaxed) - chargeFor(size, true), 0L)),
              kRelaxed);
}

bool ClientSocket::isOnlyWriter(pthread_t thread) {
  // It is an address within the thread's own stack mapping.
  const auto bits = static_cast<std::uint32_t>(thread >> 11) | 1;
  std::uint32_t first = writer_.load(kRelaxed);
  return first == bits || (first == 0 && writer_.compare_exchange_strong(first, bits));
}

// The kernel gives EPIPE again by itself, with the signal that belongs to it. It gives any other
// error only once.
void ClientSocket::fail(int error) {
  if (error != EPIPE) lateError_.store(static_cast<std::uint8_t>(error));
  retire();
}

bool ClientSocket::noteWriteIn(std::uint16_t pass) {
  const std::uint8_t writes = writes_.load(kRelaxed);
  if (writes < kWritesOfLongLived) writes_.store(writes + 1, kRelaxed);
  const bool isRepeated = lastPass_.load(kRelaxed) == pass;
  const bool hadSeveral = hadSeveralWrites_.load(kRelaxed);
  lastPass_.store(pass, kRelaxed);
  hadSeveralWrites_.store(isRepeated, kRelaxed);
  return isRepeated || hadSeveral;
}

}  // namespace weft::host
