// Redis's wire protocol, RESP2: reading requests, and writing requests and replies.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace store {

// A request has at most this many words, of this many bytes together.
inline constexpr std::size_t kMostWords = 1024;
inline constexpr std::size_t kMostRequestBytes = 256 * 1024;

enum class Command { kGet, kSet, kDel, kPing, kInfo, kReplicate, kInvalid };

// A parsed request, and later its reply. The thread that serves it owns it. While a write waits in
// a batch, the thread that leads the batch fills in the reply.
struct Request {
  bool isWrite() const { return command == Command::kSet || command == Command::kDel; }

  Command command = Command::kInvalid;
  // The command's name, then its arguments.
  std::vector<std::string> words;
  // The reply as it goes on the wire. The parser fills it in for a PING or an invalid request.
  std::string reply;
};

// Thrown for malformed input. The connection must then end, because the parser cannot tell where
// the next request starts.
struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Takes one request, an array or an inline command, off the front of `input`. False if it is not
// all there yet. Throws ProtocolError as soon as it is seen to be malformed or too large.
bool parseRequest(std::string_view& input, Request& request);

void appendRequest(std::string& output, const Request& request);

inline constexpr std::string_view kOk = "+OK\r\n";
inline constexpr std::string_view kPong = "+PONG\r\n";
inline constexpr std::string_view kNil = "$-1\r\n";
std::string stringReply(std::string_view text);
std::string integerReply(std::size_t number);
// `message` is one line, whose first word is the error's code.
std::string errorReply(std::string_view message);

}  // namespace store
