// Blocking-style I/O that parks only the calling thread.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <cstddef>
#include <initializer_list>
#include <span>
#include <stop_token>
#include <string_view>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/socket_address.h"

namespace weft {

namespace detail {
struct IoState;
}  // namespace detail

// True unless there is an error. Nothing here reports through errno.
template <typename Value>
struct [[nodiscard]] IoResult {
  explicit operator bool() const { return !error; }

  // The value. If there is an error, it throws a std::system_error whose text begins with `action`,
  // such as "cannot listen".
  Value orThrow(const char* action) && {
    if (error) throw std::system_error(error, action);
    return std::move(value);
  }

  Value value{};
  std::error_code error;
};

// Refers to bytes that are to be written. It converts from text and from spans of bytes, and owns
// nothing.
class ConstBuffer {
 public:
  template <typename Bytes>
    requires std::is_convertible_v<const Bytes&, std::span<const std::byte>> ||
             std::is_convertible_v<const Bytes&, std::string_view>
  ConstBuffer(const Bytes& source) {
    std::span<const std::byte> bytes;
    if constexpr (std::is_convertible_v<const Bytes&, std::string_view>) {
      const std::string_view text = source;
      bytes = std::as_bytes(std::span(text));
    } else {
      bytes = source;
    }
    part_ = {const_cast<std::byte*>(bytes.data()), bytes.size()};
  }

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(part_.iov_base), part_.iov_len};
  }

 private:
  // The kernel reads an array of these as it stands.
  iovec part_;
};

// Owns a file descriptor of any kind. Any number of threads may use it at once, plain kernel
// threads too, but none while it is closed, moved or destroyed.
//
// A call that has to wait ends with std::errc::timed_out at its deadline, and with
// std::errc::operation_canceled once a stop is requested. Neither consumes any data, and the
// descriptor stays usable. Waiting throws std::logic_error if no runtime is running, and a
// runtime does not stop while a plain kernel thread waits here.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    if (this != &other) std::ignore = close();
    state_ = std::exchange(other.state_, nullptr);
    return *this;
  }
  ~Descriptor() { std::ignore = close(); }

  // Takes `fd` over, or closes it on failure. Sets O_NONBLOCK, which its duplicates share.
  WEFT_API static IoResult<Descriptor> adopt(int fd);
  // socket(2), close-on-exec.
  WEFT_API static IoResult<Descriptor> socket(int domain, int type, int protocol = 0);

  // For bind(), listen(), setsockopt() and the like; -1 if there is none.
  WEFT_API int fd() const noexcept;

  // getsockname(2) and getpeername(2).
  WEFT_API IoResult<SocketAddress> localAddress() const;
  WEFT_API IoResult<SocketAddress> peerAddress() const;

  // Lets the runtime receive from a connected TCP socket before read() asks, or accept on a
  // listening one before accept() asks. Connections that it then accepts read ahead too. That saves
  // system calls on small messages where io_uring is used, and does nothing elsewhere.
  //
  // From then on, take input only through this object: not through fd(), a duplicate or another
  // process. No other thread may be in a call meanwhile. It fails with
  // std::errc::operation_not_supported unless this is a TCP socket, and with
  // std::errc::not_connected before connect() or listen().
  WEFT_API std::error_code readAhead();

  // Reads at least one byte, or none at the end of the stream. A regular file that is not in the
  // page cache is read as by runBlocking(), which neither deadline nor stop cuts short.
  WEFT_API IoResult<std::size_t> read(std::span<std::byte> buffer, Deadline deadline = {},
                                      const std::stop_token& stop = {});

  // Writes all of `data`. Threads that write to one Descriptor take turns, so no other's bytes come
  // in between; the deadline and the stop end the wait for a turn too. The value is how much was
  // written, after an error too. A socket raises no SIGPIPE; a pipe does.
  WEFT_API IoResult<std::size_t> write(std::span<const std::byte> data, Deadline deadline = {},
                                       const std::stop_token& stop = {});

  // As write() of the parts joined together, so on a datagram socket they make one datagram, of up
  // to 1024 parts. For example: writeParts({header, body, "\r\n"}).
  WEFT_API IoResult<std::size_t> writeParts(std::span<const ConstBuffer> parts,
                                            Deadline deadline = {},
                                            const std::stop_token& stop = {});
  IoResult<std::size_t> writeParts(std::initializer_list<ConstBuffer> parts, Deadline deadline = {},
                                   const std::stop_token& stop = {}) {
    return writeParts(std::span(parts), deadline, stop);
  }

  // Receives one datagram, which may be empty, and sets `sender`. If it is longer than `buffer`,
  // the rest is lost: the error is std::errc::message_size, and the value is the size of `buffer`.
  WEFT_API IoResult<std::size_t> receiveFrom(std::span<std::byte> buffer, SocketAddress& sender,
                                             Deadline deadline = {},
                                             const std::stop_token& stop = {});
  // Sends one datagram. These two fail with std::errc::operation_not_supported on a stream socket.
  WEFT_API IoResult<std::size_t> sendTo(ConstBuffer datagram, const SocketAddress& receiver,
                                        Deadline deadline = {}, const std::stop_token& stop = {});

  // The next connection of a listening socket, close-on-exec.
  WEFT_API IoResult<Descriptor> accept(Deadline deadline = {}, const std::stop_token& stop = {});

  // After a timeout or a stop the kernel keeps trying: call it again, or close the socket.
  WEFT_API std::error_code connect(const sockaddr* address, socklen_t length,
                                   Deadline deadline = {}, const std::stop_token& stop = {});

  // These wait as poll(2) does, for calls of your own such as recvmsg().
  WEFT_API std::error_code waitReadable(Deadline deadline = {}, const std::stop_token& stop = {});
  WEFT_API std::error_code waitWritable(Deadline deadline = {}, const std::stop_token& stop = {});

  // May wait for a moment, and so change cores.
  WEFT_API std::error_code close() noexcept;

 private:
  detail::IoState* state_ = nullptr;
};

// Waits as poll(2) does, for descriptors that something else owns, such as a client library. Sets
// each `revents`, and returns how many are not zero. It ends, and throws, as a Descriptor's calls
// do.
//
// It changes nothing about the descriptors, and forgets them when it returns. So each wait takes a
// few system calls more than a Descriptor's, and one file descriptor while it lasts. If the kernel
// refuses that, or over 500 waits for several descriptors share one of them, the wait instead looks
// again at intervals of up to 20 ms.
WEFT_API IoResult<std::size_t> waitReady(std::span<pollfd> descriptors, Deadline deadline = {},
                                         const std::stop_token& stop = {});

// Whether the running runtime's cores do their I/O through io_uring, and not epoll alone. See
// Config::ioUring.
WEFT_API bool usesIoUring();

}  // namespace weft
