#pragma once

#include <array>
#include <chrono>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "resp.h"

namespace store {

// The primary's connections to its backups. The Primary owns it, and only the thread that leads the
// batch being committed calls it.
//
// A message is a batch of writes followed by a PING. A backup answers only the PING, by which time
// it has applied the writes.
template <typename Socket>
class BackupLinks {
 public:
  void add(std::string name, Socket socket) {
    links_.push_back({std::move(name), std::move(socket)});
  }

  // Makes the next message from `writes`. The previous message must have been delivered.
  void post(std::span<Request* const> writes) {
    message_.clear();
    for (const Request* write : writes) appendRequest(message_, *write);
    message_ += "PING\r\n";
    for (Link& link : links_) link.sent = link.received = 0;
  }

  // Sends the message to all backups, then waits for all. Returns what went wrong, if anything; a
  // further call then carries on where this one stopped.
  std::string deliver(std::chrono::steady_clock::time_point deadline) {
    for (Link& link : links_) {
      if (link.sent == message_.size()) continue;
      const auto rest = std::as_bytes(std::span(message_)).subspan(link.sent);
      const auto [count, error] = link.socket.write(rest, deadline);
      link.sent += count;
      if (error) return describe(link, error);
    }
    for (Link& link : links_) {
      while (link.received < kPong.size()) {
        const auto room = std::as_writable_bytes(std::span(link.answer)).subspan(link.received);
        const auto [count, error] = link.socket.read(room, deadline);
        link.received += count;
        if (count == 0) return describe(link, error);
      }
      if (std::string_view(link.answer.data(), link.received) != kPong) {
        return "backup " + link.name + " gave a wrong answer";
      }
    }
    return {};
  }

 private:
  // The connection to one backup.
  struct Link {
    std::string name;
    Socket socket;
    // How far the message and its answer have got.
    std::size_t sent = 0;
    std::size_t received = 0;
    // Larger than the answer on purpose. A read that does not fill its buffer tells Weft that the
    // socket is empty, which saves the next read a system call that would only fail.
    std::array<char, 2 * kPong.size()> answer{};
  };

  static std::string describe(const Link& link, std::error_code error) {
    return "backup " + link.name +
           (error == std::errc::timed_out ? " does not answer" : " is gone");
  }

  std::vector<Link> links_;
  std::string message_;
};

}  // namespace store
