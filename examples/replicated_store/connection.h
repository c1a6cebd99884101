#pragma once

#include <sys/socket.h>

#include <chrono>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "resp.h"

namespace store {

// Reads requests from a client's socket and writes replies to it, with a buffer for each direction.
// The threads that serve the client own it. One of them may read while another replies.
// `Socket` is weft::Descriptor, or a type with the same calls.
template <typename Socket>
class Connection {
 public:
  explicit Connection(Socket socket) : socket_(std::move(socket)) {}

  // Waits for the next request. Nothing if the client has left, or its last request was malformed.
  std::optional<Request> nextRequest() {
    while (!hasRequest()) {
      if (!receive()) return {};
    }
    return std::exchange(next_, parse());
  }

  // Whether nextRequest() need not wait.
  bool hasRequest() const { return next_.has_value(); }

  // Waits for more input, which may not be a whole request. False if none will come.
  bool receive() {
    if (malformed_) return false;
    size_ -= parsed_;
    std::memmove(input_.data(), input_.data() + std::exchange(parsed_, 0), size_);
    if (size_ > input_.size() / 2) input_.resize(2 * input_.size());
    const auto room = std::as_writable_bytes(std::span(input_)).subspan(size_);
    const std::size_t count = socket_.read(room).value;
    size_ += count;
    if (!next_) next_ = parse();
    return count != 0;
  }

  // Sends a reply. With `moreFollow`, it may hold the reply back to send it together with the next.
  // A client that does not read its replies within kSendTimeout is disconnected.
  void reply(std::string_view text, bool moreFollow) {
    output_ += text;
    if (output_.empty() || (moreFollow && output_.size() < kEnoughToSend)) return;
    if (socket_.write(std::as_bytes(std::span(output_)), kSendTimeout).error) {
      ::shutdown(socket_.fd(), SHUT_RDWR);
    }
    output_.clear();
  }

  // Call this after the last reply. It discards input for up to two seconds, because closing a
  // socket with unread input resets the connection, and the client might then lose that last reply.
  void hangUp() {
    ::shutdown(socket_.fd(), SHUT_WR);
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    while (std::chrono::steady_clock::now() < end &&
           socket_.read(std::as_writable_bytes(std::span(input_)), end).value != 0) {
    }
  }

 private:
  static constexpr std::size_t kEnoughToSend = 64 * 1024;
  static constexpr auto kSendTimeout = std::chrono::seconds(30);

  std::optional<Request> parse() try {
    std::string_view rest(input_.data() + parsed_, size_ - parsed_);
    Request request;
    if (malformed_ || !parseRequest(rest, request)) return {};
    parsed_ = size_ - rest.size();
    return request;
  } catch (const ProtocolError& error) {
    malformed_ = true;
    return Request{.reply = errorReply(std::string("ERR Protocol error: ") + error.what())};
  }

  Socket socket_;
  // Its first size_ bytes have been received, and the first parsed_ of those parsed.
  std::vector<char> input_ = std::vector<char>(8192);
  std::size_t size_ = 0;
  std::size_t parsed_ = 0;
  std::optional<Request> next_;
  bool malformed_ = false;
  std::string output_;
};

}  // namespace store
