#include "sockets.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <system_error>

#include "resp.h"

namespace store {
namespace {

[[noreturn]] void throwErrno(const std::string& action) {
  throw std::system_error(errno, std::system_category(), action);
}

sockaddr_in parseAddress(const std::string& text) {
  const std::size_t colon = text.find(':');
  const std::string host = colon == text.npos ? "127.0.0.1" : text.substr(0, colon);
  const std::string_view digits = std::string_view(text).substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  if (error != std::errc() || end != digits.end() ||
      ::inet_pton(AF_INET, host.c_str(), &address.sin_addr) != 1) {
    throw std::invalid_argument("'" + text + "' is no address; give PORT or IPV4:PORT");
  }
  return address;
}

int openSocket() {
  const int fd = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) throwErrno("cannot open a socket");
  // A listener's connections inherit these.
  const int on = 1;
  ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return fd;
}

}  // namespace

int listenOn(const std::string& address) {
  const sockaddr_in name = parseAddress(address);
  const int fd = openSocket();
  if (::bind(fd, reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 ||
      ::listen(fd, SOMAXCONN) != 0) {
    throwErrno("cannot listen on " + address + "; try another port");
  }
  return fd;
}

int portOf(int listener) {
  sockaddr_in name{};
  socklen_t size = sizeof name;
  ::getsockname(listener, reinterpret_cast<sockaddr*>(&name), &size);
  return ntohs(name.sin_port);
}

int claimBackup(const std::string& address) {
  constexpr std::string_view kClaim = "REPLICATE\r\n";
  const sockaddr_in name = parseAddress(address);
  const int fd = openSocket();
  const timeval patience{.tv_sec = 10};
  ::setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  ::setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  std::array<char, kOk.size()> answer{};
  if (::connect(fd, reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 ||
      ::send(fd, kClaim.data(), kClaim.size(), MSG_NOSIGNAL) < 0 ||
      ::recv(fd, answer.data(), answer.size(), MSG_WAITALL) < 0) {
    throwErrno("cannot reach backup " + address + "; start it first");
  }
  if (std::string_view(answer.data(), answer.size()) != kOk) {
    throw std::runtime_error(address + " is no backup, or has a primary or data; start a new one");
  }
  return fd;
}

}  // namespace store
