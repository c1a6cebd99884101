#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

#include "weft/detail/export.h"

namespace weft {

// Where a socket is: an IP address and a port, or the name of a Unix socket. It is a plain value.
// resolve(), in net.h, makes addresses from text.
class SocketAddress {
 public:
  // No address. Its family is AF_UNSPEC.
  SocketAddress() = default;
  // Throws std::invalid_argument if `size` is more than that of a sockaddr_storage.
  WEFT_API SocketAddress(const sockaddr* address, socklen_t size);

  // For system calls.
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  int family() const { return storage_.ss_family; }

  // In the host's byte order, or 0 unless this is an IP address.
  WEFT_API std::uint16_t port() const noexcept;

  // In the form that net.h accepts, such as "127.0.0.1:80", "[::1]:80" or "/run/app.sock". It is
  // empty for a Unix socket without a name, and for any other family.
  WEFT_API std::string toString() const;

  // Compares the bytes, so an IPv4 address differs from its IPv6 form.
  WEFT_API bool operator==(const SocketAddress& other) const noexcept;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace weft
