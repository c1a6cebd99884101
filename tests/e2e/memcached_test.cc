// memcached's own features, with its workers running as user threads.

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "hosted_memcached.h"
#include "support/files.h"
#include "testbed/loopback.h"

namespace weft::test {
namespace {

using namespace std::string_literals;

// Sends `request`, and returns what has come back by the time that it holds `end`.
std::string exchange(const support::FileDescriptor& socket, const std::string& request,
                     const std::string& end) {
  EXPECT_EQ(::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL),
            std::ssize(request));
  std::string reply;
  pollfd readable{.fd = socket.get(), .events = POLLIN};
  while (reply.find(end) == std::string::npos && ::poll(&readable, 1, 20'000) > 0) {
    char buffer[65536];
    const auto length = ::recv(socket.get(), buffer, sizeof buffer, 0);
    if (length <= 0) break;
    reply.append(buffer, length);
  }
  return reply;
}

// A request of the binary protocol, for parts of under 256 bytes in all.
std::string binaryRequest(char opcode, const std::string& extras, const std::string& key,
                          const std::string& value) {
  const auto body = extras + key + value;
  std::string header(24, '\0');
  header[0] = '\x80';
  header[1] = opcode;
  header[3] = static_cast<char>(key.size());
  header[4] = static_cast<char>(extras.size());
  header[11] = static_cast<char>(body.size());
  return header + body;
}

// Runs each test on the shared core and on a dedicated one.
class MemcachedFeatures : public HostedMemcached, public testing::WithParamInterface<int> {
 protected:
  CommandLine cores() const {
    const auto count = std::to_string(GetParam());
    return {"--min_cores=" + count, "--max_cores=" + count};
  }

  void awaitHosting(const Memcached& server) const {
    EXPECT_TRUE(eventually([&] {
      const auto status = server.hostStatus();
      return status.cores == GetParam() && status.threads == kWorkers;
    }));
  }
};
INSTANTIATE_TEST_SUITE_P(Cores, MemcachedFeatures, testing::Values(0, 1));

TEST_P(MemcachedFeatures, SpeaksTheTextMetaAndBinaryProtocols) {
  const auto server = start(cores());
  awaitHosting(server);
  EXPECT_EQ(server.ask("set n 0 0 2\r\n40\r\nincr n 2\r\nget n"),
            "STORED\r\n42\r\nVALUE n 0 2\r\n42\r\nEND\r\n");
  EXPECT_EQ(server.ask("ms m 4\r\nmeta\r\nmg m v\r\nmd m\r\nmg m v"),
            "HD\r\nVA 4\r\nmeta\r\nHD\r\nEN\r\n");

  constexpr char kGet = 0;
  constexpr char kSet = 1;
  const auto requests =
      binaryRequest(kSet, std::string(8, '\0'), "b", "binary") + binaryRequest(kGet, "", "b", "");
  const auto replies = exchange(testbed::connectToLoopback(server.port()), requests, "binary");
  EXPECT_TRUE(replies.starts_with("\x81\x01\0\0\0\0\0\0"s) && replies.ends_with("binary"));
}

TEST_P(MemcachedFeatures, MovesValuesLargerThanItsSocketBuffers) {
  const auto server = start(cores(), {"-I", "8m", "-m", "512"});
  awaitHosting(server);
  LoadGenerator load(server.port(), {.keys = 8, .valueBytes = 6 << 20, .setFraction = 0.3});
  load.preload();
  EXPECT_TRUE(allCorrect(load.run({{100, 200ms}})));
}

TEST_P(MemcachedFeatures, HandsConnectionsToItsLoggerAndItsCrawler) {
  const auto server = start(cores());
  awaitHosting(server);
  const auto watcher = testbed::connectToLoopback(server.port());
  ASSERT_EQ(exchange(watcher, "watch mutations\r\n", "\r\n"), "OK\r\n");
  ASSERT_EQ(server.ask("set seen 0 0 1\r\nx"), "STORED\r\n");
  EXPECT_TRUE(contains(exchange(watcher, "", "\n"), "type=item_store key=seen "));

  // The crawler answers BUSY during a run of its own.
  const auto socket = testbed::connectToLoopback(server.port());
  EXPECT_TRUE(eventually([&] {
    return exchange(socket, "lru_crawler metadump hash\r\n", "\r\n").starts_with("key=seen ");
  }));
  EXPECT_TRUE(exchange(socket, "version\r\n", "\r\n").starts_with("VERSION "));
}

TEST_P(MemcachedFeatures, TurnsAwayConnectionsAtItsLimitAndRecovers) {
  constexpr int kLimit = 128;
  const auto server = start(cores(), {"-c", std::to_string(kLimit)});
  awaitHosting(server);
  std::vector<support::FileDescriptor> sockets;
  for (bool served = true; served && sockets.size() < kLimit;) {
    sockets.push_back(testbed::connectToLoopback(server.port()));
    // Past the last free descriptor a connection waits, unanswered, to be accepted.
    if (sockets.size() < kLimit / 2) {
      served = exchange(sockets.back(), "mn\r\n", "\r\n") == "MN\r\n";
    }
  }
  EXPECT_EQ(sockets.size(), kLimit);
  EXPECT_TRUE(eventually([&] {
    const auto stats = exchange(sockets[0], "stats\r\n", "END\r\n");
    return !contains(stats, "listen_disabled_num 0") || !contains(stats, "rejected_connections 0");
  }));
  sockets.clear();
  EXPECT_TRUE(eventually([&] { return server.ask("mn") == "MN\r\n"; }));
}

TEST_P(MemcachedFeatures, ServesAUnixSocket) {
  const testbed::TemporaryDirectory directory;
  sockaddr_un address{.sun_family = AF_UNIX};
  directory.file("socket").copy(address.sun_path, sizeof address.sun_path - 1);
  support::ChildProcess server(arbiter->command("run") + cores() +
                               CommandLine{"memcached", "-u", "root", "-s", address.sun_path});
  const support::FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ASSERT_TRUE(eventually([&] {
    return ::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  }));
  EXPECT_TRUE(eventually([&] { return std::ssize(arbiter->coresOf(server.pid())) == GetParam(); }));
  EXPECT_EQ(exchange(socket, "ms k 1\r\nv\r\nmg k v\r\n", "v\r\n"), "HD\r\nVA 1\r\nv\r\n");
  EXPECT_EQ(server.stop(SIGTERM, kHangTimeout), 0) << server.errors();
}

TEST_P(MemcachedFeatures, ExitsCleanlyOnItsShutdownCommand) {
  for (const std::string command : {"shutdown", "shutdown graceful"}) {
    SCOPED_TRACE(command);
    auto server = start(cores(), {"--enable-shutdown"});
    awaitHosting(server);
    server.ask(command);
    EXPECT_EQ(server.process().wait(kHangTimeout), 0) << server.process().errors();
    EXPECT_TRUE(eventually([&] { return !holdsCore(server); }));
  }
}

// Or else its descriptors and the server's sockets would race for the lowest numbers.
TEST_F(HostedMemcached, StartsTheRuntimeBeforeAnyOfItsOwnThreads) {
  const auto server = start();
  std::vector<std::string> names;
  // The kernel lists threads in the order of their creation.
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/" + std::to_string(server.pid()) + "/task")) {
    names.push_back(support::readFile(task.path() / "comm").value_or(""));
  }
  const auto first =
      std::ranges::find_if(names, [](const std::string& name) { return name.starts_with("mc-"); });
  ASSERT_NE(first, names.end());
  EXPECT_GT(first - names.begin(), 1) << testing::PrintToString(names);
}

TEST_F(HostedMemcached, KeepsItsStatusFileWithoutAFreeDescriptor) {
  WEFT_REQUIRE(::close_range(~0U, ~0U, 0) == 0, "it takes Linux 5.9");
  const auto server = start();
  LoadGenerator load(server.port(), kMixed);
  load.preload();
  const rlimit standardStreams{3, 3};
  ASSERT_EQ(::prlimit(server.pid(), RLIMIT_NOFILE, &standardStreams, nullptr), 0);
  expectCoreFollowsLoad(server, load);
}

TEST_F(HostedMemcached, ExitsCleanlyOnSigtermUnderLoad) {
  auto server = start();
  LoadGenerator load(server.port(), kMixed);
  load.start(kSteadyLoad);
  ASSERT_FALSE(awaitCores(server).empty());
  EXPECT_EQ(server.process().stop(SIGTERM, kHangTimeout), 0) << server.process().errors();
  EXPECT_EQ(load.stop().wrong, 0);
  EXPECT_TRUE(eventually([&] { return !holdsCore(server); }));
}

TEST_F(HostedMemcached, AnswersRightlyWhileItsHashTableGrows) {
  const auto server = start({}, {"-t", "61"});
  const long power = server.stat("hash_power_level");
  LoadGenerator load(server.port(), {.keys = 400'000, .valueBytes = 20, .setFraction = 0.9});
  load.start(kSteadyLoad);
  const auto grew = [&] {
    std::this_thread::sleep_for(50ms);
    return server.stat("hash_power_level") > power && server.stat("hash_is_expanding") == 0;
  };
  EXPECT_TRUE(eventually(grew, 50s));
  EXPECT_TRUE(allCorrect(load.stop()));
  EXPECT_EQ(server.hostStatus().threads, 61);
}

}  // namespace
}  // namespace weft::test
