// The client's end of the arbiter's socket.
#pragma once

#include <sys/un.h>

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>

#include "protocol/messages.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// The arbiter has refused a message that was added after its release.
class ArbiterTooOld : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws std::runtime_error if `path` cannot name a socket.
sockaddr_un socketAddress(const std::string& path);

// How long to wait for the arbiter. A hello may wait for systemd to start a scope, on a machine
// that is overloaded.
inline constexpr std::chrono::seconds kPatience{15};

// Throws std::runtime_error with cause and remedy.
support::FileDescriptor connectTo(const std::string& path,
                                  std::chrono::milliseconds patience = kPatience);

// False if the connection is gone, or the arbiter has read nothing for too long.
bool sendMessage(int connection, const Message& message) noexcept;

// Waits until the other end has closed. A negative timeout waits for ever.
bool waitForHangUp(int connection, int timeoutMs) noexcept;

struct Reply {
  std::string body;
  // These come with the answer to a hello.
  support::FileDescriptor grantPage;
  support::FileDescriptor loadPage;
};

// Takes one answer of up to `mostBytes`, or nothing if none has come. Throws std::runtime_error if
// it is a refusal or the arbiter has gone; `path` is for that error's text.
std::optional<Reply> takeReply(int connection, const std::string& path, std::size_t mostBytes);
// Waits for an answer, and also throws if none comes.
Reply awaitReply(int connection, const std::string& path,
                 std::chrono::milliseconds patience = kPatience);

// Sends a connection's opening message and waits for the answer. Throws std::runtime_error if
// there is none or it is a refusal; `path` is for that error's text.
Reply ask(int connection, MessageType type, const std::string& path,
          std::chrono::milliseconds patience = kPatience);

}  // namespace weft::arbiter
