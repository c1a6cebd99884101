// Hosted memcached under the limits and with the options that an operator has chosen for stock.
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "hosted_memcached.h"
#include "testbed/loopback.h"

namespace weft::test {
namespace {

class MemcachedLimits : public HostedMemcached {
 protected:
  Memcached startUnder(const CommandLine& limits, const CommandLine& arguments = {}) {
    return Memcached(
        {.launcher = limits + arbiter->command("run") + CommandLine{"--max_cores=1", "--"},
         .arguments = arguments});
  }

  // Connects as many clients as it serves at once.
  static std::vector<support::FileDescriptor> fill(const Memcached& server) {
    std::vector<support::FileDescriptor> clients;
    while (true) {
      auto client = testbed::connectToLoopback(server.port());
      ::send(client.get(), "mn\r\n", 4, MSG_NOSIGNAL);
      pollfd reply{.fd = client.get(), .events = POLLIN};
      char first = 0;
      // memcached answers the first client beyond its limit with an error, and hangs up.
      if (::poll(&reply, 1, 20'000) != 1 || ::recv(client.get(), &first, 1, 0) != 1 ||
          first != 'M') {
        return clients;
      }
      clients.push_back(std::move(client));
    }
  }

  // Root would raise the hard limit.
  static CommandLine withDescriptors(const std::string& limit) {
    return {"prlimit", "--nofile=" + limit, "setpriv", "--bounding-set=-sys_resource"};
  }
};

TEST_F(MemcachedLimits, AdmitsAsManyClientsAsStockHoweverTheLimitIsSpelled) {
  const std::size_t stock = fill(Memcached({.arguments = {"-c", "100"}})).size();
  ASSERT_GT(stock, 50);
  const auto server = startUnder(withDescriptors("64:200"), {"-Mc +100 clients", "-U 0"});
  const std::size_t hosted = fill(server).size();
  EXPECT_GE(hosted, stock);
  EXPECT_LE(hosted, stock + 12);
  EXPECT_TRUE(eventually([&] { return server.ask("mn") == "MN\r\n"; }));
  EXPECT_EQ(server.stat("threads"), 5);
}

TEST_F(MemcachedLimits, CanBeSwitchedOnAgainWhileItsClientsUseUpTheLimit) {
  // This process needs more descriptors than memcached's default limit.
  rlimit limit{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &limit), 0);
  WEFT_REQUIRE(limit.rlim_max >= 2048, "needs 2048 descriptors");
  limit.rlim_cur = 2048;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
  const std::size_t stock = fill(Memcached({})).size();

  const Memcached server({.launcher = arbiter->command("run") + CommandLine{"--min_cores=1"}});
  const CommandLine pid = {std::to_string(server.pid())};
  ASSERT_FALSE(awaitCores(server).empty());
  ASSERT_EQ(runProgram(arbiter->command("off") + pid).status, 0);
  const auto clients = fill(server);
  EXPECT_GE(clients.size(), stock);
  const auto on = runProgram(arbiter->command("on") + pid);
  EXPECT_EQ(on.status, 0) << on.errors;
  EXPECT_FALSE(awaitCores(server).empty());
}

TEST_F(MemcachedLimits, AddsNoWorkersThatCouldRunIntoALimit) {
  for (const auto& [limits, remedy] : std::vector<std::pair<CommandLine, std::string>>{
           {withDescriptors("113"), "raise ulimit -Hn to 11"},
           {{"prlimit", "--as=4000000000"}, "ulimit -v"},
           {{"prlimit", "--data=4000000000"}, "ulimit -v or -d"}}) {
    auto server = startUnder(limits, {"-c100"});
    EXPECT_EQ(server.stat("threads"), 4) << remedy;
    EXPECT_TRUE(contains(server.process().errors(), remedy));
  }
}

TEST_F(MemcachedLimits, AddsNoWorkersUnderALowLimitOnProcesses) {
  // It stays root, so that the threads of other processes cannot make it fail.
  Memcached server(
      {.launcher = CommandLine{"prlimit", "--nproc=30"} + arbiter->command("run"), .user = "root"});
  EXPECT_EQ(server.stat("threads"), 4);
  EXPECT_TRUE(contains(server.process().errors(), "ulimit -u"));
}

TEST_F(MemcachedLimits, AddsNoWorkersWhoseStacksWouldBeLocked) {
  const Memcached server(
      {.launcher = arbiter->command("run"), .arguments = {"-k"}, .user = "root"});
  EXPECT_EQ(server.stat("threads"), 4);
}

}  // namespace
}  // namespace weft::test
