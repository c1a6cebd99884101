#pragma once

#include <sys/socket.h>

#include <chrono>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "resp.h"

namespace store {

// A client's socket, as requests in and replies out. `Socket` is weft::Descriptor, or like it.
template <typename Socket>
class Connection {
 public:
  explicit Connection(Socket socket) : socket_(std::move(socket)) {}

  // Waits for more input. False if the client has left.
  bool receive() {
    size_ -= parsed_;
    std::memmove(input_.data(), input_.data() + std::exchange(parsed_, 0), size_);
    if (size_ > input_.size() / 2) input_.resize(2 * input_.size());
    const auto [count, error] =
        socket_.read(std::as_writable_bytes(std::span(input_).subspan(size_)));
    size_ += count;
    return count != 0;
  }

  // The next few of the requests that have been received; none if it is time for receive().
  std::span<Request> takeRequests() {
    requests_.clear();
    std::string_view rest(input_.data() + parsed_, size_ - parsed_);
    try {
      for (Request next; requests_.size() < kMostAtOnce && parseRequest(rest, next);) {
        requests_.push_back(std::move(next));
      }
    } catch (const ProtocolError& error) {
      requests_.push_back(
          {.reply = errorReply(std::string("ERR Protocol error: ") + error.what())});
      broken_ = true;
    }
    parsed_ = size_ - rest.size();
    return requests_;
  }

  // Sends the replies of those requests, in their order. False if the connection is at its end.
  bool sendReplies() {
    std::string output = std::move(requests_.front().reply);
    for (const Request& request : std::span(requests_).subspan(1)) output += request.reply;
    if (!output.empty() && !send(output)) return false;
    if (broken_) hangUp();
    return !broken_;
  }

 private:
  static constexpr std::size_t kMostAtOnce = 64;
  static constexpr auto kSendTimeout = std::chrono::seconds(30);

  bool send(std::string_view text) {
    return !socket_.write(std::as_bytes(std::span(text)), kSendTimeout).error;
  }

  // Closing with input unread would reset the connection, and the client might miss the error.
  void hangUp() {
    ::shutdown(socket_.fd(), SHUT_WR);
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    while (std::chrono::steady_clock::now() < end &&
           socket_.read(std::as_writable_bytes(std::span(input_)), end).value != 0) {
    }
  }

  Socket socket_;
  // Its first size_ bytes have been received, and the first parsed_ of those taken as requests.
  std::vector<char> input_ = std::vector<char>(8192);
  std::size_t size_ = 0;
  std::size_t parsed_ = 0;
  std::vector<Request> requests_;
  bool broken_ = false;
};

}  // namespace store
