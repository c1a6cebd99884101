// A primary and three backups of the example store, as real processes, and clients for them.
#pragma once

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <deque>
#include <optional>

#include "cli/run_program.h"
#include "testbed/loopback.h"
#include "testbed/processes.h"

namespace weft::test {

inline const std::string kStore = WEFT_BIN_DIR "/replicated_store";

// Sends and receives exact bytes, as redis-cli cannot.
class RawClient {
 public:
  explicit RawClient(const std::string& port)
      : socket_(testbed::connectToLoopback(std::stoi(port))) {
    const timeval patience{.tv_sec = 60};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  }

  void send(const std::string& bytes) {
    EXPECT_EQ(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }

  // Fewer bytes only if the connection ends.
  std::string receive(std::size_t size) {
    std::string bytes(size, '\0');
    bytes.resize(std::max<ssize_t>(::recv(socket_.get(), bytes.data(), size, MSG_WAITALL), 0));
    return bytes;
  }

 private:
  support::FileDescriptor socket_;
};

class StoreCluster : public testing::Test {
 protected:
  struct Node {
    Node(const CommandLine& arguments, const std::string& policy)
        : process(CommandLine{kStore} + arguments,
                  {.environment = {"WEFT_SOCKET=none", "WEFT_LEND=1", "WEFT_POLICY=" + policy}}) {
      port = std::to_string(testbed::awaitPort(process, "the store"));
    }
    // SIGTERM would not end one that is stopped.
    ~Node() { process.stop(SIGKILL); }

    // What redis-cli prints, without the last line ends.
    std::string ask(const CommandLine& command) const {
      std::string text = runProgram(CommandLine{"redis-cli", "-p", port} + command).output;
      return text.erase(text.find_last_not_of('\n') + 1);
    }

    // All replies to `requests`, sent at once.
    std::string pipeline(const std::string& requests) const {
      RawClient client(port);
      // An error that ends the connection marks the end.
      client.send(requests + "*x\r\n");
      const std::string replies = client.receive(std::size_t{4} << 20);
      return replies.substr(0, replies.rfind("-ERR Protocol"));
    }

    void stall() const { testbed::stopChild(process.pid()); }

    support::ChildProcess process;
    std::string port;
  };

  // The timeout is long unless a test is about it.
  void start(const CommandLine& options = {}, const std::string& policy = "fixed:2") {
    CommandLine arguments{"primary", "0", "--timeout_ms=30000"};
    for (int count = 0; count < 3; ++count) {
      arguments.push_back(backups.emplace_back(CommandLine{"backup", "0"}, "fixed:1").port);
    }
    primary.emplace(arguments + options, policy);
  }

  void expectEverywhere(const std::string& requests, const std::string& replies) {
    EXPECT_TRUE(primary->pipeline(requests) == replies) << "on the primary";
    for (const Node& backup : backups) {
      EXPECT_TRUE(backup.pipeline(requests) == replies) << "on backup " << backup.port;
    }
  }

  std::deque<Node> backups;
  std::optional<Node> primary;
};

}  // namespace weft::test
