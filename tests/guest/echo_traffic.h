// Checked traffic for the echo example.
#pragma once

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <random>
#include <string>
#include <thread>
#include <vector>

#include "testbed/loopback.h"

namespace weft::arbiter {

// Sends random bytes over several connections at once, and requires the same to come back. The
// largest messages outgrow any one receive buffer of the server's. Each connection must end once
// the client has ended its side. Throws std::system_error if it cannot connect.
inline testing::AssertionResult echoesEverything(int port) {
  constexpr int kConnections = 8;
  // Ends a hang; it times nothing.
  constexpr timeval kLongestWait{.tv_sec = 60};
  std::vector<support::FileDescriptor> sockets;
  for (int count = 0; count < kConnections; ++count) {
    const int fd = sockets.emplace_back(testbed::connectToLoopback(port)).get();
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      ::setsockopt(fd, SOL_SOCKET, option, &kLongestWait, sizeof kLongestWait);
    }
  }
  std::minstd_rand random(port);
  for (const std::size_t size : {1, 100, 1024, 1025, 5000, 70'000, 1}) {
    std::vector<std::string> messages(kConnections, std::string(size, '\0'));
    for (std::string& message : messages) {
      for (char& byte : message) byte = static_cast<char>(random());
    }
    // A send may have to wait until its echo is being read.
    const std::jthread sender([&] {
      for (int index = 0; index < kConnections; ++index) {
        ::send(sockets[index].get(), messages[index].data(), size, MSG_NOSIGNAL);
      }
    });
    for (int index = 0; index < kConnections; ++index) {
      std::string echo(size, '\0');
      const auto length = ::recv(sockets[index].get(), echo.data(), size, MSG_WAITALL);
      if (length != std::ssize(echo) || echo != messages[index]) {
        return testing::AssertionFailure() << "the echo of " << size << " bytes on connection "
                                           << index << " is wrong, and has " << length;
      }
    }
  }
  for (const auto& socket : sockets) {
    ::shutdown(socket.get(), SHUT_WR);
    if (char byte = 0; ::recv(socket.get(), &byte, 1, 0) != 0) {
      return testing::AssertionFailure() << "a connection did not end after its last echo";
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace weft::arbiter
