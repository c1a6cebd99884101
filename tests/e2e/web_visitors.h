#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/error.h"
#include "support/text.h"
#include "testbed/loopback.h"

namespace weft::test {

// Keeps sending requests to a testbed::WebServer from threads of its own, and checks every reply.
// Each request has a new connection, because a server that reloads closes the idle ones, and a
// request that crosses such a close is lost on a stock server too.
//
// A test owns it, and calls it from one thread.
class WebVisitors {
 public:
  explicit WebVisitors(int port) : port_(port) {
    for (int count = 0; count < kThreads; ++count) {
      threads_.emplace_back([this](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(kPause)) visit();
      });
    }
  }

  // The correct replies that have come from any of these processes.
  int repliesFrom(const std::vector<pid_t>& pids) {
    const std::lock_guard lock(mutex_);
    int sum = 0;
    for (const pid_t pid : pids) sum += replies_[pid];
    return sum;
  }

  // Waits for the requests in progress. Returns what first went wrong, or the empty string.
  std::string stop() {
    threads_.clear();
    return firstProblem_;
  }

 private:
  static constexpr int kThreads = 4;
  // This keeps a long test from using up the loopback's ports.
  static constexpr auto kPause = std::chrono::milliseconds(2);
  // Ends a hang; it times nothing.
  static constexpr timeval kPatience{.tv_sec = 20};

  void visit() try {
    const auto path = "/visit/" + std::to_string(++visits_);
    const auto reply = fetch(path);
    const std::string field = "id: ";  // HAProxy writes X-Pid in lower case.
    const auto pid = reply.find(field);
    if (!reply.starts_with("HTTP/1.1 200 OK\r\n") || !reply.ends_with("\r\n\r\n" + path) ||
        pid == std::string::npos) {
      throw std::runtime_error("the reply to " + path + " was: " + support::printable(reply));
    }
    const std::lock_guard lock(mutex_);
    ++replies_[std::stoi(reply.substr(pid + field.size()))];
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    if (firstProblem_.empty()) firstProblem_ = error.what();
  }

  std::string fetch(const std::string& path) const {
    const auto socket = testbed::connectToLoopback(port_);
    ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
    const auto request =
        "GET " + path + " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    if (::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
      support::throwErrno("cannot ask for " + path);
    }
    std::string reply;
    // HAProxy may reset a connection once it has answered, so the path marks the end.
    for (char buffer[1024]; !reply.ends_with(path);) {
      const auto length = TEMP_FAILURE_RETRY(::recv(socket.get(), buffer, sizeof buffer, 0));
      if (length < 0) support::throwErrno("no reply to " + path);
      if (length == 0) break;
      reply.append(buffer, length);
    }
    return reply;
  }

  const int port_;
  std::atomic<int> visits_ = 0;
  std::mutex mutex_;
  // These two are guarded by `mutex_` while the threads run.
  std::map<pid_t, int> replies_;
  std::string firstProblem_;
  // They come last, so that they end before the rest is destroyed.
  std::vector<std::jthread> threads_;
};

}  // namespace weft::test
