// What memcached's clients get from a hosted server.

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "hosted_memcached.h"
#include "testbed/loopback.h"

namespace weft::test {
namespace {

using support::FileDescriptor;

void say(const FileDescriptor& socket, const std::string& line) {
  ::send(socket.get(), (line + "\r\n").c_str(), line.size() + 2, MSG_NOSIGNAL);
}

// The start of the next reply; empty if none comes in time.
std::string hear(const FileDescriptor& socket, int timeoutMs = 20'000) {
  pollfd readable{.fd = socket.get(), .events = POLLIN};
  if (::poll(&readable, 1, timeoutMs) <= 0) return "";
  char buffer[64];
  const auto length = ::recv(socket.get(), buffer, sizeof buffer, 0);
  return {buffer, static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

// How many clients it serves at once.
int capacityOf(const Memcached& server) {
  EXPECT_TRUE(eventually([&] { return server.stat("curr_connections") <= 2; }));
  std::vector<FileDescriptor> clients;
  do {
    clients.push_back(testbed::connectToLoopback(server.port()));
    say(clients.back(), "mn");
  } while (hear(clients.back()) == "MN\r\n");
  return static_cast<int>(clients.size()) - 1;
}

TEST_F(HostedMemcached, PicksItsWorkersAndServesAsManyClientsAsStock) {
  const int stock = capacityOf(Memcached({.arguments = {"-c", "100"}}));
  // A script in between makes no difference.
  const Memcached server({.launcher = arbiter->command("run") +
                                      CommandLine{"--min_cores=1", "sh", "-c", R"(exec "$0" "$@")"},
                          .arguments = {"-c", "100"},
                          .reportsHostStatus = true});
  const long workers = server.stat("threads");
  EXPECT_GT(workers, 4);
  EXPECT_TRUE(eventually([&] {
    const auto status = server.hostStatus();
    return status.threads == workers && status.cores == 1;
  }));
  const int hosted = capacityOf(server);
  EXPECT_GE(hosted, stock);
  EXPECT_LE(hosted, 100);
}

TEST_F(HostedMemcached, KeepsItsDefaultCapacityWithAnyNumberOfWorkers) {
  const rlimit ample{2048, 4096};
  WEFT_REQUIRE(::setrlimit(RLIMIT_NOFILE, &ample) == 0, "needs 4096 descriptors");
  const int stock = capacityOf(Memcached({}));
  const auto server = start({}, {"-t", "61"});
  EXPECT_TRUE(contains(server.ask("stats settings"), "STAT maxconns 1024\r"));
  const int hosted = capacityOf(server);
  EXPECT_GE(hosted, stock);
  EXPECT_LE(hosted, 1024);
}

TEST_F(HostedMemcached, ServesOthersWhileAMaintenanceThreadSleepsOnALock) {
  const auto server = start({"--min_cores=1", "--max_cores=1"}, {"-m", "256"});
  ASSERT_FALSE(awaitCores(server).empty());
  LoadGenerator(server.port(), {.keys = 90'000, .valueBytes = 1}).preload();

  // The crawler keeps its lock while it waits for this client, which never reads the dump.
  auto dump = testbed::connectToLoopback(server.port());
  const int smallest = 1;
  ::setsockopt(dump.get(), SOL_SOCKET, SO_RCVBUF, &smallest, sizeof smallest);
  ASSERT_TRUE(eventually([&] {
    say(dump, "lru_crawler metadump hash");
    return hear(dump).starts_with("key=");
  }));
  // Connections go to the workers in turn, so each of these has its own.
  std::vector<FileDescriptor> clients(kWorkers);
  for (auto& client : clients) client = testbed::connectToLoopback(server.port());
  ASSERT_TRUE(eventually([&] {
    say(clients[0], "lru_crawler crawl 1");
    return hear(clients[0], 500).empty();
  }));

  for (int index = 1; index < kWorkers; ++index) {
    say(clients[index], "mn");
    EXPECT_EQ(hear(clients[index]), "MN\r\n");
  }
  dump.reset();
  EXPECT_NE(hear(clients[0]), "");
}

TEST_F(HostedMemcached, PassesMemccapable) {
  const auto server = start({"--min_cores=1"});
  ASSERT_FALSE(awaitCores(server).empty());
  const auto check = [](const Memcached& checked) {
    return runProgram(
        {"memccapable", "-h", "127.0.0.1", "-p", std::to_string(checked.port()), "-t", "20"});
  };
  const auto hosted = check(server);
  EXPECT_TRUE(contains(hosted.output, "binary stat"));
  EXPECT_EQ(hosted.status, 0) << hosted.output << hosted.errors;
}

TEST_F(HostedMemcached, ServesPymemcache) {
  const auto server = start({"--min_cores=1"});
  ASSERT_FALSE(awaitCores(server).empty());
  const auto run = runProgram({"/usr/bin/python3", "-c", R"(
import concurrent.futures, os, sys
from pymemcache.client.base import PooledClient
cache = PooledClient(("127.0.0.1", int(sys.argv[1])), default_noreply=False, no_delay=True)
values = {f"key{size}": os.urandom(size) for size in (0, 1, 1000, 900_000)}
assert cache.set_many(values) == [] and cache.get_many(list(values)) == values
assert cache.delete("key1") and cache.get("key1") is None and cache.add("count", 0)

def increment(_):
    while True:
        value, token = cache.gets("count")
        if cache.cas("count", int(value) + 1, token):
            return

with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(increment, range(300)))
print(cache.incr("count", 1))
)",
                               std::to_string(server.port())});
  EXPECT_EQ(run.output, "301\n") << run.errors;
}

TEST_F(WithCpusets, AShortSoakFindsNothingWrong) {
  const auto run = runProgram({kWeftBench, "soak", "--minutes=0.07"});
  EXPECT_EQ(run.status, 0) << run.errors;
  EXPECT_TRUE(contains(run.output, "Every reply was right"));
}

}  // namespace
}  // namespace weft::test
