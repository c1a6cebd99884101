// Accepted connections whose every byte is checked.
#pragma once

#include <sys/socket.h>

#include <array>
#include <atomic>
#include <functional>
#include <random>

#include "support/file_descriptor.h"

namespace weft::differential {

// A stream socket that listens on a free loopback port or a free abstract name. A scene owns it.
struct Listener {
  // `family` is AF_INET or AF_UNIX.
  explicit Listener(int family);

  const int domain;
  const support::FileDescriptor socket;
  sockaddr_storage address{};
  socklen_t addressSize = sizeof address;
};

// One way to write to a socket. It returns what write() would.
using Writer = std::function<long(int fd, char* bytes, std::size_t size)>;

// The calls whose bytes the host library may hold, and some that write to a socket in other ways.
struct NamedWriter {
  const char* name;
  Writer write;
};
const std::vector<NamedWriter>& plainWriters();
const std::vector<NamedWriter>& otherWriters();
inline const Writer& plainWrite() { return plainWriters().front().write; }

// Both ends of a connection: the server's non-blocking socket, and its *peer*. Each byte depends on
// its place in the stream, so the peer notices one that is lost, repeated or out of order. The
// peer's end is used only through raw system calls, which the host library cannot see or react to.
//
// A scene owns it. One thread at a time writes to each of its two *lanes*, and one at a time acts
// as the peer. The lanes share the socket, and each has an order of its own.
class Connection {
 public:
  enum Lane { kMain, kAside };

  // The longest write that the host library holds.
  static constexpr std::size_t kLongestHeld = std::size_t{16} * 1024;

  // Connects `peer`, or a new socket, to the listener. The seed chooses calls, sizes and bytes.
  Connection(const Listener& listener, unsigned seed, support::FileDescriptor peer = {});

  // Accepts the oldest connection of the listener, which must be this one.
  void accept();
  int fd() const { return socket_.get(); }
  // For a caller that closes the server's socket itself.
  int release() { return socket_.release(); }
  void close() { socket_.reset(); }

  // Offers the lane's next bytes to `writer`, and counts those that it takes. A signal handler may
  // call this for up to 256 bytes.
  long write(std::size_t size, const Writer& writer, Lane lane = kMain);
  // The same with one of the plain writers.
  long write(std::size_t size);
  // Writes a few bytes, which must all be taken.
  void writeLittle();
  // Counts bytes that another process has written through its copy of this object.
  void countWritten(std::size_t size) { written_[kMain] += size; }

  // Whether the kernel has been given all that the calls have reported as written.
  bool isAllWithKernel() const;
  // Whether the server's socket has one of these poll() events.
  bool hasEvent(short events) const;

  // Has the peer read up to `limit` bytes, without waiting. Returns what the system call does.
  long receive(std::size_t limit = std::size_t{64} * 1024);
  // Waits until the peer has read as much as was reported as written.
  void receiveAll();
  // Whether it has read exactly those bytes.
  bool isDelivered() const { return isIntact_ && received() == written(); }
  // Receives all, and notes whether it is delivered. If the stream `ends`, it waits for that too.
  void noteDelivery(bool ends = false);
  // With `resets`, the server's end gets ECONNRESET. For a Unix socket that takes unread bytes.
  void closePeer(bool resets);
  void stopPeerReading() const;

 private:
  char byteAt(Lane lane, std::size_t place) const;
  std::size_t written() const { return written_[kMain] + written_[kAside]; }
  std::size_t received() const { return received_[kMain] + received_[kAside]; }

  const Listener& listener_;
  const unsigned seed_;
  // How often this is used may depend on timing, so no note may depend on it.
  std::minstd_rand random_;
  support::FileDescriptor peer_;
  support::FileDescriptor socket_;
  std::array<std::atomic<std::size_t>, 2> written_{};
  std::array<std::size_t, 2> received_{};
  bool isIntact_ = true;
};

}  // namespace weft::differential
