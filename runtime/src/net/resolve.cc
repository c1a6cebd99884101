// weft::resolve(): from the text of an address to socket addresses.

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <charconv>
#include <cstddef>
#include <cstring>
#include <optional>

#include "net/name_lookup.h"
#include "os/stop_edges.h"
#include "weft/net.h"

namespace weft {
namespace {

using Answer = IoResult<std::vector<SocketAddress>>;

template <typename Address>
SocketAddress wrap(const Address& address, std::size_t size = sizeof(Address)) {
  return {reinterpret_cast<const sockaddr*>(&address), static_cast<socklen_t>(size)};
}

Answer answerOf(const std::optional<SocketAddress>& address) {
  return address ? Answer{{*address}} : Answer{{}, NetError::kBadAddress};
}

template <typename Number>
std::optional<Number> numberIn(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<SocketAddress> unixAddress(std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() >= sizeof address.sun_path) return std::nullopt;
  name.copy(address.sun_path, name.size());
  // An abstract name begins with a null byte, and a path ends with one.
  const bool isAbstract = name.starts_with('@');
  if (isAbstract) address.sun_path[0] = '\0';
  return wrap(address, offsetof(sockaddr_un, sun_path) + name.size() + (isAbstract ? 0 : 1));
}

std::optional<SocketAddress> ipv4Address(const std::string& host, std::uint16_t port) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  if (::inet_pton(AF_INET, host.c_str(), &address.sin_addr) != 1) return std::nullopt;
  return wrap(address);
}

std::optional<SocketAddress> ipv6Address(const std::string& host, std::uint16_t port) {
  sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const std::size_t percent = host.find('%');
  if (::inet_pton(AF_INET6, host.substr(0, percent).c_str(), &address.sin6_addr) != 1) {
    return std::nullopt;
  }
  if (percent != host.npos) {
    const char* const zone = host.c_str() + percent + 1;
    const auto index = numberIn<std::uint32_t>(zone);
    address.sin6_scope_id = index ? *index : ::if_nametoindex(zone);
    if (address.sin6_scope_id == 0) return std::nullopt;
  }
  return wrap(address);
}

SocketAddress withPort(const SocketAddress& address, std::uint16_t port) {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in6 copy{};
  const std::size_t size = std::min<std::size_t>(address.size(), sizeof copy);
  std::memcpy(&copy, address.data(), size);
  copy.sin6_port = htons(port);
  return wrap(copy, size);
}

}  // namespace

Answer resolve(std::string_view address, Deadline deadline, const std::stop_token& stop) {
  if (detail::isStopped(stop)) return {{}, std::make_error_code(std::errc::operation_canceled)};
  const auto has = [](std::string_view text, std::string_view any) {
    return text.find_first_of(any) != text.npos;
  };
  // A URL has a slash too, but nobody means a path by it.
  if (address.find('\0') != address.npos || address.find("://") != address.npos) {
    return answerOf(std::nullopt);
  }
  if (address.starts_with('@') || has(address, "/")) return answerOf(unixAddress(address));

  const std::size_t colon = address.rfind(':');
  if (colon == address.npos) return answerOf(std::nullopt);
  const auto port = numberIn<std::uint16_t>(address.substr(colon + 1));
  if (!port) return answerOf(std::nullopt);
  const std::string host(address.substr(0, colon));
  if (host.empty()) {
    return {{wrap(sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = htons(*port)}),
             wrap(sockaddr_in{.sin_family = AF_INET, .sin_port = htons(*port)})}};
  }
  if (host.starts_with('[') && host.ends_with(']')) {
    return answerOf(ipv6Address(host.substr(1, host.size() - 2), *port));
  }
  if (has(host, ":[] ")) return answerOf(std::nullopt);
  if (const auto numeric = ipv4Address(host, *port)) return answerOf(numeric);

  Answer answer = detail::lookUp(host, deadline, stop);
  for (SocketAddress& one : answer.value) one = withPort(one, *port);
  return answer;
}

}  // namespace weft
