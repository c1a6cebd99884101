// The example gateway, as a real process in front of real servers.

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <deque>
#include <filesystem>

#include "helpers/conditions.h"
#include "testbed/loopback.h"
#include "testbed/memcached.h"
#include "testbed/processes.h"
#include "testbed/redis.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using testbed::CommandLine;

const std::string kGateway = WEFT_BIN_DIR "/gateway";

// Longer than a test may take, for the deadline or the hedge where a test is not about it.
constexpr int kNeverMs = 600'000;

std::string page(int views) {
  return "VALUE k " + std::to_string(views) + " 6\r\na\r\nbcd\r\nEND\r\n";
}

// One connection to the gateway.
class Client {
 public:
  explicit Client(int port) : socket_(testbed::connectToLoopback(port)) {}

  void send(const std::string& bytes) {
    EXPECT_EQ(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }

  // One reply, or less if the connection ends.
  std::string receive() {
    std::string reply;
    for (char next = 0; !reply.ends_with(reply.starts_with("VALUE") ? "END\r\n" : "\r\n") &&
                        ::recv(socket_.get(), &next, 1, 0) == 1;) {
      reply += next;
    }
    return reply;
  }

  std::string ask(const std::string& line = "get k") {
    send(line + "\r\n");
    return receive();
  }

 private:
  support::FileDescriptor socket_;
};

class Gateway : public testing::Test {
 protected:
  Gateway() {
    for (int count = 0; count < 3; ++count) {
      caches_.emplace_back(testbed::Memcached::Options{.arguments = {"-t", "1"}})
          .ask("set k:0 0 0 4\r\na\r\nb\r\nset k:1 0 0 1\r\nc\r\nset k:2 0 0 1\r\nd");
    }
  }

  void start(int deadlineMs, int hedgeMs) {
    const auto at = [](int port) { return "localhost:" + std::to_string(port); };
    gateway_.emplace(
        CommandLine{kGateway, "127.0.0.1:0", at(redis_.port()), at(caches_[0].port()),
                    at(caches_[1].port()), at(caches_[2].port()), std::to_string(deadlineMs),
                    std::to_string(hedgeMs)},
        support::ChildProcess::Options{.environment = {"WEFT_SOCKET=none", "WEFT_MAX_CORES=1"}});
    port_ = testbed::awaitPort(*gateway_, "the gateway");
  }

  long openDescriptors() const {
    const std::filesystem::directory_iterator entries("/proc/" + std::to_string(gateway_->pid()) +
                                                      "/fd");
    return std::distance(begin(entries), end(entries));
  }

  testbed::Redis redis_{{}};
  std::deque<testbed::Memcached> caches_;
  std::optional<support::ChildProcess> gateway_;
  int port_ = 0;
};

TEST_F(Gateway, AsksEachServerOnceAndKeepsItsConnections) {
  start(kNeverMs, kNeverMs);
  Client client(port_);
  for (int views = 1; views <= 20; ++views) EXPECT_EQ(client.ask(), page(views));
  for (const auto& cache : caches_) {
    EXPECT_EQ(cache.stat("get_hits"), 20);
    EXPECT_LT(cache.stat("total_connections"), 10);
  }
  EXPECT_EQ(client.ask("get other"), "VALUE other 1 0\r\n\r\nEND\r\n");
  for (const char* line : {"", "get ", "get a b", "get a\nflush_all", "set k"}) {
    EXPECT_EQ(client.ask(line), "ERROR\r\n") << line;
  }
  redis_.ask("SET views:text hello");
  EXPECT_TRUE(client.ask("get text").starts_with("SERVER_ERROR Redis: ERR value"));
  EXPECT_EQ(client.ask("get " + std::string(2000, 'k')), "");
}

TEST_F(Gateway, HedgesPastAStalledCacheAndCancelsTheLosers) {
  start(kNeverMs, 2);
  Client client(port_);
  EXPECT_EQ(client.ask(), page(1));
  const long before = openDescriptors();
  testbed::stopChild(caches_[1].process().pid());
  for (int views = 2; views <= 40; ++views) EXPECT_EQ(client.ask(), page(views));
  EXPECT_LT(openDescriptors(), before + 15);
  caches_[1].process().signal(SIGCONT);
  EXPECT_EQ(client.ask(), page(41));
}

TEST_F(Gateway, HedgesAtOncePastADeadCacheAndFailsAtOnceWithTwo) {
  start(kNeverMs, kNeverMs);
  Client client(port_);
  EXPECT_EQ(client.ask(), page(1));
  caches_[0].process().stop(SIGKILL);
  for (int views = 2; views <= 4; ++views) EXPECT_EQ(client.ask(), page(views));
  // The reply can come only if the failure cancels the call of hiredis.
  testbed::stopChild(redis_.process().pid());
  caches_[1].process().stop(SIGKILL);
  EXPECT_TRUE(client.ask().starts_with("SERVER_ERROR memcached: "));
}

TEST_F(Gateway, GivesUpOnRedisAtTheDeadlineAndSurvivesItsDeath) {
  start(100, kNeverMs);
  Client client(port_);
  const auto isServed = [&] { return client.ask().starts_with("VALUE"); };
  EXPECT_TRUE(eventually(isServed));
  testbed::stopChild(redis_.process().pid());
  EXPECT_TRUE(client.ask().starts_with("SERVER_ERROR "));
  redis_.process().signal(SIGCONT);
  EXPECT_TRUE(eventually(isServed));
  redis_.process().stop(SIGKILL);
  EXPECT_TRUE(
      eventually([&] { return client.ask() == "SERVER_ERROR Redis: Connection refused\r\n"; }));
}

TEST_F(Gateway, DrainsOnSigterm) {
  start(kNeverMs, kNeverMs);
  Client idle(port_);
  EXPECT_EQ(idle.ask(), page(1));
  testbed::stopChild(redis_.process().pid());
  Client busy(port_);
  busy.send("get k\r\n");
  ASSERT_TRUE(eventually([&] { return caches_[0].stat("get_hits") == 2; }));
  // The gateway's only core is free while hiredis waits.
  EXPECT_EQ(idle.ask("hello"), "ERROR\r\n");

  gateway_->signal(SIGTERM);
  EXPECT_EQ(idle.receive(), "");
  EXPECT_TRUE(eventually([&] {
    try {
      Client late(port_);
      return false;
    } catch (const std::system_error&) {
      return true;
    }
  }));
  EXPECT_FALSE(gateway_->wait(0ms));
  redis_.process().signal(SIGCONT);
  EXPECT_EQ(busy.receive(), page(2));
  EXPECT_EQ(busy.receive(), "");
  EXPECT_EQ(gateway_->wait(60s), 0) << gateway_->errors();
}

TEST(GatewayCommandLine, NamesABadAddress) {
  support::ChildProcess gateway({kGateway, "127.0.0.1:0", "6379", ":1", ":2", ":3"});
  EXPECT_EQ(gateway.wait(60s), 1);
  EXPECT_TRUE(gateway.errors().starts_with("gateway: 6379: the address is not HOST:PORT"));
}

}  // namespace
}  // namespace weft::test
