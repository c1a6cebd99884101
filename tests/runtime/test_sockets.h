// Sockets and text, for the tests of I/O.
#pragma once

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <unistd.h>

#include <array>
#include <string>
#include <utility>

#include "weft/io.h"

namespace weft::test {

using Pair = std::pair<Descriptor, Descriptor>;

inline Pair makePipe() {
  int ends[2] = {-1, -1};
  EXPECT_EQ(::pipe(ends), 0);
  return {Descriptor::adopt(ends[0]).value, Descriptor::adopt(ends[1]).value};
}

inline std::span<const std::byte> bytesOf(std::string_view text) {
  return std::as_bytes(std::span(text));
}

// What one read returns, or the error's number after a '!'.
inline std::string readText(Descriptor& from, Deadline deadline = {},
                            const std::stop_token& stop = {}) {
  std::array<char, 100> text;
  const auto [count, error] = from.read(std::as_writable_bytes(std::span(text)), deadline, stop);
  return error ? "!" + std::to_string(error.value()) : std::string(text.data(), count);
}
inline std::string failure(int number) { return "!" + std::to_string(number); }

// On a free port, unless one is given. `host` is an IPv4 address in the host's byte order.
struct Listener {
  explicit Listener(in_port_t port = 0, in_addr_t host = INADDR_LOOPBACK) {
    address.sin_addr.s_addr = htonl(host);
    address.sin_port = port;
    socklen_t size = sizeof address;
    EXPECT_EQ(::bind(socket.fd(), name(), size), 0);
    EXPECT_EQ(::listen(socket.fd(), 128), 0);
    ::getsockname(socket.fd(), name(), &size);
  }
  sockaddr* name() { return reinterpret_cast<sockaddr*>(&address); }

  Descriptor dial() {
    Descriptor client = Descriptor::socket(AF_INET, SOCK_STREAM).value;
    EXPECT_FALSE(client.connect(name(), sizeof address));
    return client;
  }
  Pair connectedPair() {
    Descriptor client = dial();
    return {std::move(client), socket.accept().value};
  }

  Descriptor socket = Descriptor::socket(AF_INET, SOCK_STREAM).value;
  sockaddr_in address{.sin_family = AF_INET};
};

}  // namespace weft::test
