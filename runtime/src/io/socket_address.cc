#include "weft/socket_address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <stdexcept>

namespace weft {
namespace {

template <typename Address>
Address as(const sockaddr_storage& storage) {
  Address address;
  std::memcpy(&address, &storage, sizeof address);
  return address;
}

std::string textOf(int family, const void* host) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(family, host, text.data(), text.size());
  return text.data();
}

std::string nameOf(const sockaddr_un& address, std::size_t size) {
  constexpr std::size_t kStart = offsetof(sockaddr_un, sun_path);
  if (size <= kStart) return {};
  const std::string name(address.sun_path, std::min(size, sizeof address) - kStart);
  return name[0] == '\0' ? '@' + name.substr(1) : name.substr(0, name.find('\0'));
}

}  // namespace

SocketAddress::SocketAddress(const sockaddr* address, socklen_t size) : size_(size) {
  if (size > sizeof storage_) throw std::invalid_argument("no socket address is that long");
  if (size != 0) std::memcpy(&storage_, address, size);
}

std::uint16_t SocketAddress::port() const noexcept {
  if (family() == AF_INET) return ntohs(as<sockaddr_in>(storage_).sin_port);
  return family() == AF_INET6 ? ntohs(as<sockaddr_in6>(storage_).sin6_port) : 0;
}

std::string SocketAddress::toString() const {
  if (family() == AF_UNIX) return nameOf(as<sockaddr_un>(storage_), size_);
  if (family() == AF_INET) {
    const auto address = as<sockaddr_in>(storage_);
    return textOf(AF_INET, &address.sin_addr) + ':' + std::to_string(port());
  }
  if (family() != AF_INET6) return {};
  const auto address = as<sockaddr_in6>(storage_);
  std::string host = textOf(AF_INET6, &address.sin6_addr);
  if (address.sin6_scope_id != 0) host += '%' + std::to_string(address.sin6_scope_id);
  return '[' + host + "]:" + std::to_string(port());
}

bool SocketAddress::operator==(const SocketAddress& other) const noexcept {
  return size_ == other.size_ && std::memcmp(data(), other.data(), size_) == 0;
}

}  // namespace weft
