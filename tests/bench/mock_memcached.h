#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <thread>

#include "support/error.h"
#include "support/file_descriptor.h"

namespace weft::test {

// Serves get and set on one loopback connection, and lets a test spoil the replies.
class MockMemcached {
 public:
  // Takes the number of a request, from 1, and its right reply. Returns what to send in its place,
  // or nothing to hang up.
  using Spoiler = std::function<std::optional<std::string>(int number, const std::string& reply)>;

  explicit MockMemcached(Spoiler spoiler = [](int, const std::string& reply) { return reply; })
      : spoiler_(std::move(spoiler)), listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(listener_.get(), generic, size) != 0 || ::listen(listener_.get(), 1) != 0 ||
        ::getsockname(listener_.get(), generic, &size) != 0) {
      support::throwErrno("cannot listen");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::jthread([this] { serve(); });
  }
  // The client must have hung up.
  ~MockMemcached() { ::shutdown(listener_.get(), SHUT_RDWR); }

  int port() const { return port_; }
  int requests() const { return requests_; }

 private:
  void serve() {
    const int socket = ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0) return;
    const int on = 1;
    ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const std::unique_ptr<FILE, int (*)(FILE*)> input(::fdopen(socket, "r"), std::fclose);
    char line[256];
    while (std::fgets(line, sizeof line, input.get()) != nullptr) {
      const auto reply = answer(line, input.get());
      const auto sent = spoiler_(++requests_, reply);
      if (!sent) return;
      ::send(socket, sent->data(), sent->size(), MSG_NOSIGNAL);
    }
  }

  std::string answer(const char* line, FILE* input) {
    std::string verb, key, flags, expiry;
    std::size_t bytes = 0;
    std::istringstream(line) >> verb >> key >> flags >> expiry >> bytes;
    if (verb == "set") {
      std::string data(bytes + 2, ' ');
      if (std::fread(data.data(), data.size(), 1, input) != 1) return "ERROR\r\n";
      items_[key] = "VALUE " + key + " " + flags + " " + std::to_string(bytes) + "\r\n" + data;
      return "STORED\r\n";
    }
    return items_[key] + "END\r\n";
  }

  Spoiler spoiler_;
  support::FileDescriptor listener_;
  int port_ = 0;
  std::atomic<int> requests_ = 0;
  std::map<std::string, std::string> items_;
  std::jthread thread_;
};

}  // namespace weft::test
