#include "service.h"

#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>

#include "support/files.h"
#include "support/words.h"
#include "testbed/loopback.h"

namespace weft::arbiter {
namespace {

// Each attempt costs the emulator much, and so delays what it waits for.
template <typename Condition>
testing::AssertionResult soon(const Service& service, Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(300ms)) {
    if (condition()) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << service.name << "\n"
         << attempt(
                "weft status || true; ps -e -o pid,ppid,user,stat,cgroup:60,args | grep weft\n"
                "journalctl --no-hostname -n 40 -u weft-arbiter -u " +
                service.name)
                .text;
}

}  // namespace

std::string Service::ask(const std::string& request) const try {
  const auto socket = testbed::connectToLoopback(port);
  const timeval timeout{.tv_sec = kPatience.count()};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  if (::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) return {};
  // Sentinel has no command to end a connection.
  if (protocol == Protocol::kRedis) ::shutdown(socket.get(), SHUT_WR);
  std::string reply;
  std::array<char, 4096> buffer{};
  for (ssize_t length = 0; (length = ::recv(socket.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    reply.append(buffer.data(), length);
  }
  return reply;
} catch (const std::system_error&) {
  return {};
}

bool Service::answers(const std::string& token) const {
  const std::string length = std::to_string(token.size());
  if (protocol == Protocol::kRedis) {
    return ask("PING " + token + "\r\n") == "$" + length + "\r\n" + token + "\r\n";
  }
  if (protocol == Protocol::kMemcached) {
    const std::string value = length + "\r\n" + token + "\r\n";
    return ask("set key 0 0 " + value + "get key\r\nquit\r\n") ==
           "STORED\r\nVALUE key 0 " + value + "END\r\n";
  }
  const std::string reply = ask("GET /" + token + " HTTP/1.0\r\n\r\n");
  return reply.find(" 200 OK\r\n") != std::string::npos && reply.ends_with(" /" + token);
}

std::string Service::property(const std::string& key) const {
  return shell("systemctl show --value -p " + key + " " + name);
}

std::vector<pid_t> Service::servingPids() const {
  const pid_t main = mainPid();
  if (workers == 0) return {main};
  const std::string number = std::to_string(main);
  const auto children = support::readFile("/proc/" + number + "/task/" + number + "/children");
  std::vector<pid_t> pids;
  for (const std::string& pid : support::split(children.value_or("")))
    pids.push_back(std::stoi(pid));
  return pids;
}

testing::AssertionResult Service::comesToAnswer() const {
  return soon(*this, [&] { return answers(); });
}

testing::AssertionResult Service::comesToBe(const std::string& state) const {
  return soon(*this, [&] {
    const Outcome status = attempt("exec weft status --json");
    if (status.status != 0) return false;
    const auto json = nlohmann::json::parse(status.text);
    std::vector<pid_t> listed;
    std::size_t cores = 0;
    for (const auto& app : json.at("apps")) {
      if (app.at("unit") != name + ".service") continue;
      cores += app.at("cpus").size();
      // Only a worker that is hosted can stall a core, and in an emulator any turn may seem to.
      const bool isPausing = state == "hosted" && mentions(app.dump(), "block or spin");
      if (app.at("state") == state || isPausing) listed.push_back(app.at("pid"));
    }
    if (listed.empty() || (cores > 0) != (state == "hosted")) return false;
    const auto serving = servingPids();
    return serving.size() == std::max<std::size_t>(workers, 1) &&
           std::ranges::all_of(serving,
                               [&](pid_t pid) { return std::ranges::count(listed, pid) == 1; });
  });
}

SteadyClient::SteadyClient(const Service& service)
    : thread_([this, service](const std::stop_token& stop) {
        for (int count = 0; !stop.stop_requested(); ++count) {
          ++(service.answers("request-" + std::to_string(count)) ? right_ : wrong_);
          std::this_thread::sleep_for(100ms);
        }
      }) {}

testing::AssertionResult SteadyClient::isStillServed() const {
  const int wanted = right_ + 3;
  eventually([&] { return right_ >= wanted || wrong_ > 0; }, kPatience);
  if (right_ >= wanted && wrong_ == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << right_ << " replies were right, and " << wrong_ << " wrong or missing";
}

}  // namespace weft::arbiter
