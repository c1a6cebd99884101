#include "host/worker/held_writes.h"

#include <algorithm>

#include "host/worker/workers.h"

namespace weft::host {
namespace {

// The descriptors of a child of vfork() are not its parent's.
bool isOwnProcess() { return Worker::onCore() != nullptr || Workers::all().isOwnProcess(); }

// Calls `action(core)` while no handler can run on the calling thread, and no recall can move it.
template <typename Action>
void guarded(Action action) {
  Worker* const worker = Worker::onCore();
  const auto runOnCore = [&] {
    if (!worker->isOnCore()) return false;
    action(worker->core());
    return true;
  };
  if (worker != nullptr && worker->pinned(runOnCore)) return;
  if (!isOwnProcess()) return;
  const hosting::SignalBits mask = exchangeSignalMask(~hosting::SignalBits{0});
  action(kNoCore);
  exchangeSignalMask(mask);
}

void sendWritesTo(const ClientSocket& socket) {
  if (Outbox* const outbox = socket.holder.load()) {
    guarded([&](CoreId core) { outbox->send(core); });
  }
}

void sendIfDue(Worker& worker) {
  if (!worker.writes().isDue()) return;
  guarded([&](CoreId core) {
    if (core != kNoCore) worker.writes().endPass(core);
  });
}

// The number of bytes, or more than can be held if the kernel has to judge the arguments.
std::size_t sizeOf(std::span<const iovec> parts) {
  constexpr std::size_t kUnknown = ~std::size_t{0};
  constexpr std::uintptr_t kLowestAddress = 4096;
  std::size_t size = 0;
  for (const iovec& part : parts) {
    const auto address = reinterpret_cast<std::intptr_t>(part.iov_base);
    if (part.iov_len != 0 && std::cmp_less(address, kLowestAddress)) return kUnknown;
    if (__builtin_add_overflow(size, part.iov_len, &size)) return kUnknown;
  }
  return size;
}

}  // namespace

std::optional<long> interceptWrite(int fd, std::span<const iovec> parts, bool isPlain) {
  ClientSocket* const socket = ClientSocket::find(fd);
  if (socket != nullptr && socket->isClient() && !socket->isOnlyWriter(::pthread_self())) {
    socket->retire();
  }
  if (socket == nullptr || !socket->isClient() || socket->isKnownToBlock()) {
    // It may block. It may also tell another process to write to a socket that has bytes held.
    sendOwnWrites();
    if (socket == nullptr) return std::nullopt;
  }
  if (socket->isClient()) {
    const std::size_t size = sizeOf(parts);
    Worker* const worker = Worker::onCore();
    if (worker != nullptr && isPlain && size != 0 && size <= WriteHolder::kLargestWrite &&
        worker->writes().wantsToHold(*socket)) {
      bool isHeld = false;
      guarded([&](CoreId core) {
        isHeld = core != kNoCore && worker->writes().hold(*socket, fd, parts, size, core);
      });
      if (isHeld) {
        sendIfDue(*worker);
        return static_cast<long>(size);
      }
    }
    socket->noteDirectWrite(parts.empty() ? ~std::size_t{0} : size);
    if (worker != nullptr) sendIfDue(*worker);
  }
  sendWritesTo(*socket);
  const int error = socket->takeLateError();
  return error != 0 ? std::optional(-error) : std::nullopt;
}

void beforeRead(int fd) {
  Worker* const worker = Worker::onCore();
  if (worker == nullptr) return;
  worker->noteReading(fd);
  if (worker->writes().isEmpty()) return;
  const ClientSocket* const socket = ClientSocket::find(fd);
  if (socket != nullptr && socket->isClient() && !socket->isKnownToBlock()) {
    sendIfDue(*worker);
  } else {
    sendOwnWrites();
  }
}

int takeLateError(int fd) {
  ClientSocket* const socket = ClientSocket::find(fd);
  return socket != nullptr ? socket->takeLateError() : 0;
}

void beforeUse(int fd) {
  if (ClientSocket* const socket = ClientSocket::find(fd)) {
    sendWritesTo(*socket);
    socket->noteDirectWrite(~std::size_t{0});
  }
}

void beforeChange(int fd) {
  if (ClientSocket* const socket = ClientSocket::find(fd)) {
    socket->checkAgain();
    sendWritesTo(*socket);
  }
}

void retireSocket(int fd) {
  ClientSocket* const socket = ClientSocket::find(fd);
  if (socket == nullptr) return;
  if (socket->isClient() && isOwnProcess()) socket->retire();
  sendWritesTo(*socket);
}

void beforeClosing(unsigned first, unsigned last) {
  for (unsigned number = first; number <= last && number < ClientSocket::limit(); ++number) {
    retireSocket(static_cast<int>(number));
    takeLateError(static_cast<int>(number));
  }
}

void sendOwnWrites() {
  Worker* const worker = Worker::onCore();
  if (worker == nullptr || worker->writes().isEmpty()) return;
  guarded([&](CoreId core) { worker->writes().sendNow(core); });
}

void sendAllWrites() {
  for (Outbox* outbox = Outbox::first(); outbox != nullptr; outbox = outbox->next()) {
    if (!outbox->isEmpty()) guarded([&](CoreId core) { outbox->send(core); });
  }
}

void endHoldingWrites() {
  if (!WriteHolder::isOn() || !isOwnProcess()) return;
  WriteHolder::choose(HoldWrites::kNever);
  sendAllWrites();
}

}  // namespace weft::host
