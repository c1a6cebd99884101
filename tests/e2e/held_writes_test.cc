// Held writes in the distribution's memcached and Redis, which get them by default.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <deque>
#include <future>
#include <sstream>

#include "io_uring_checks.h"
#include "testbed/loopback.h"
#include "testbed/processes.h"
#include "warm_cache.h"

namespace weft::test {
namespace {

// One connection to a server. A test owns it, and calls it from one thread at a time.
class Client {
 public:
  explicit Client(int port) : socket_(testbed::connectToLoopback(port)) {
    const timeval patience{.tv_sec = 20};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  }

  void send(const std::string& text) const {
    EXPECT_EQ(::send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL), std::ssize(text));
  }

  // Reads as many bytes as `expected` has, and compares them.
  testing::AssertionResult receives(const std::string& expected) const {
    std::string text(expected.size(), '\0');
    text.resize(std::max(0L, ::recv(socket_.get(), text.data(), text.size(), MSG_WAITALL)));
    if (text == expected) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "expected:\n" << expected << "received:\n" << text;
  }

  bool hasInput() const {
    pollfd entry{.fd = socket_.get(), .events = POLLIN};
    return ::poll(&entry, 1, 0) == 1;
  }

  // The TCP segments that have brought data. Both servers turn Nagle's algorithm off, so on
  // loopback a small send is one segment, unless the kernel joins it to the next.
  long segments() const {
    tcp_info info{};
    socklen_t size = sizeof info;
    EXPECT_EQ(::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size), 0);
    return info.tcpi_data_segs_in;
  }

 private:
  support::FileDescriptor socket_;
};

// From now on io_uring_setup() has this outcome, in the calling thread and in what it starts.
void refuseIoUring(unsigned outcome) {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, outcome),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

// memcached 1.6.18 sends the reply to each `get` by itself, however many have arrived together.
class HeldWritesInMemcached : public WithArbiter {
 protected:
  static constexpr int kConnections = 8;
  static constexpr int kDepth = 16;
  static constexpr int kRounds = 100;
  static constexpr int kGets = kConnections * kDepth * kRounds;

  // One worker serves all connections, so that its batches have several sockets.
  Memcached startWithOneWorker(const CommandLine& launcher = {},
                               const CommandLine& arguments = {}) {
    return Memcached(
        {.launcher = launcher + arbiter->command("run") + CommandLine{"--min_cores=1", "--"},
         .arguments = CommandLine{"-t1"} + arguments});
  }

  // Sends kGets pipelined gets to a worker on a core, and checks the replies. Returns the number of
  // segments in which they came.
  long segmentsForPipelinedGets(const Memcached& server) {
    EXPECT_TRUE(becomes(*arbiter, server.pid(), State::kHosted));
    std::deque<Client> clients;
    for (int count = 0; count < kConnections; ++count) clients.emplace_back(server.port());
    std::ostringstream gets;
    std::ostringstream replies;
    for (int key = 10; key < 10 + kDepth; ++key) {
      EXPECT_EQ(server.ask("set " + std::to_string(key) + " 0 0 2\r\n" + std::to_string(key)),
                "STORED\r\n");
      gets << "get " << key << "\r\n";
      replies << "VALUE " << key << " 0 2\r\n" << key << "\r\nEND\r\n";
    }
    const auto exchange = [&] {
      for (const Client& client : clients) client.send(gets.str());
      for (const Client& client : clients) EXPECT_TRUE(client.receives(replies.str()));
    };
    const auto segments = [&] {
      long total = 0;
      for (const Client& client : clients) total += client.segments();
      return total;
    };
    EXPECT_TRUE(eventually([&] {
      exchange();
      return HasFailure() || testbed::readsBy(server.pid(), "weft-core") > 100;
    }));
    const long before = segments();
    for (int round = 0; round < kRounds && !HasFailure(); ++round) exchange();
    return segments() - before;
  }

  // The server is stopped while requests arrive, so that it finds them all in one pass.
  static void askInOnePass(Memcached& server) {
    std::deque<Client> clients;
    for (int count = 0; count < kConnections; ++count) clients.emplace_back(server.port());
    for (int round = 0; round < 10; ++round) {
      testbed::stopChild(server.pid());
      for (const Client& client : clients) client.send("get none\r\nget none\r\n");
      server.process().signal(SIGCONT);
      for (const Client& client : clients) ASSERT_TRUE(client.receives("END\r\nEND\r\n"));
    }
  }

  // A filter cannot be removed, so a thread of its own installs it and starts the server.
  void expectHoldingUnderFilter(unsigned outcome) {
    std::async(std::launch::async, [&] {
      ASSERT_NO_FATAL_FAILURE(refuseIoUring(outcome));
      Memcached server = startWithOneWorker();
      EXPECT_LT(segmentsForPipelinedGets(server), kGets / 4);
      askInOnePass(server);
      EXPECT_TRUE(arbiter->hosts(server.pid()));
    }).get();
  }
};

TEST_F(HeldWritesInMemcached, PipelinedGetsShareTheirSends) {
  EXPECT_LT(segmentsForPipelinedGets(startWithOneWorker()), kGets / 4);
}

TEST_F(HeldWritesInMemcached, EachGetHasItsOwnSendIfHoldingIsOff) {
  EXPECT_GT(segmentsForPipelinedGets(startWithOneWorker({"env", "WEFT_HOLD_WRITES=never"})),
            kGets / 2);
}

// This also shows that the load of the next two tests would make a core ask for a ring.
TEST_F(HeldWritesInMemcached, RepliesToSeveralClientsGoThroughIoUring) {
  WEFT_REQUIRE(kernelOffersRings(), "needs the io_uring of Linux 6.1");
  Memcached server = startWithOneWorker();
  segmentsForPipelinedGets(server);
  askInOnePass(server);
  EXPECT_TRUE(hasRing(server.pid()));
}

TEST_F(HeldWritesInMemcached, AFilterThatRefusesIoUringDoesNotStopHolding) {
  expectHoldingUnderFilter(SECCOMP_RET_ERRNO | EPERM);
}

TEST_F(HeldWritesInMemcached, AFilterThatKillsForIoUringDoesNotStopHolding) {
  expectHoldingUnderFilter(SECCOMP_RET_KILL_PROCESS);
}

// Each append copies the whole item, and with `noreply` it makes no system call. Redis has no such
// case, since it writes the replies of a pass only after the pass's last command.
TEST_F(HeldWritesInMemcached, AReplyOvertakesSlowCommandsOnAnotherConnection) {
  const Memcached server = startWithOneWorker({}, {"-I64m", "-m512", "-R1000"});
  ASSERT_LT(segmentsForPipelinedGets(server), kGets / 4);
  const Client first(server.port());
  const Client quick(server.port());
  const Client slow(server.port());
  constexpr std::size_t kSize = 32 << 20;
  first.send("set k 0 0 " + std::to_string(kSize) + "\r\n" + std::string(kSize, 'x') + "\r\n");
  ASSERT_TRUE(first.receives("STORED\r\n"));
  for (const Client* client : {&first, &quick, &slow}) {
    // The replies of a new connection are not held.
    for (int count = 0; count < 10; ++count) {
      client->send("get none\r\n");
      ASSERT_TRUE(client->receives("END\r\n"));
    }
  }
  const auto appendsAndGet = [](int count) {
    std::string commands;
    while (count-- > 0) commands += "append k 0 0 1 noreply\r\nx\r\n";
    return commands + "get none\r\n";
  };

  // While the first connection keeps the worker busy, the other two become ready for one pass.
  first.send("get none\r\n" + appendsAndGet(20));
  ASSERT_TRUE(first.receives("END\r\n"));
  // Of pipelined replies, at least the second is held.
  quick.send("get none\r\nget none\r\n");
  // These fit in memcached's read buffer, and copy 17 GiB.
  slow.send(appendsAndGet(550));

  ASSERT_TRUE(quick.receives("END\r\nEND\r\n"));
  // Had the reply waited for the end of the pass, the slow one would follow it at once.
  std::this_thread::sleep_for(20ms);
  EXPECT_FALSE(slow.hasInput());
}

// Has a connection send batches of commands and check every reply, until it is destroyed. A test
// owns it. Each reply differs from the one before, so none can be lost or repeated unseen.
class PipelinedLoad {
 public:
  PipelinedLoad(int port, Protocol protocol, std::string key)
      : client_(port), protocol_(protocol), key_(std::move(key)), thread_([this] { run(); }) {}
  ~PipelinedLoad() {
    isStopping_ = true;
    thread_.join();
  }

  bool goesOn() const {
    const long before = count_;
    return eventually([&] { return count_ > before + 200; });
  }

 private:
  void run() {
    const bool isRedis = protocol_ == Protocol::kRedis;
    if (!isRedis) {
      client_.send("set " + key_ + " 0 0 1\r\n0\r\n");
      ASSERT_TRUE(client_.receives("STORED\r\n"));
    }
    while (!isStopping_) {
      std::string commands;
      std::string replies;
      for (int index = 0; index < 16; ++index) {
        commands += "incr " + key_ + (isRedis ? "\r\n" : " 1\r\n");
        replies += (isRedis ? ":" : "") + std::to_string(++count_) + "\r\n";
      }
      client_.send(commands);
      ASSERT_TRUE(client_.receives(replies));
    }
  }

  const Client client_;
  const Protocol protocol_;
  const std::string key_;
  std::atomic<long> count_ = 0;
  std::atomic<bool> isStopping_ = false;
  std::thread thread_;
};

using HeldWritesInCaches = WarmCache;
INSTANTIATE_TEST_SUITE_P(Caches, HeldWritesInCaches,
                         testing::Values(Protocol::kMemcached, Protocol::kRedis),
                         WarmCache::nameOfCase);

TEST_P(HeldWritesInCaches, OffLosesNothingUnderPipelinedLoad) {
  start({"--min_cores=1"});
  std::deque<PipelinedLoad> pipelines;
  for (const char* key : {"a", "b", "c", "d"}) pipelines.emplace_back(port, GetParam(), key);
  for (int round = 0; round < 5; ++round) {
    ASSERT_TRUE(readsGoTo("weft-core"));
    ASSERT_TRUE(steer(*arbiter, "off", pid));
    ASSERT_TRUE(readsGoTo(ownThreads()));
    for (const PipelinedLoad& pipeline : pipelines) ASSERT_TRUE(pipeline.goesOn());
    ASSERT_TRUE(steer(*arbiter, "on", pid));
  }
  expectMoreRepliesAndStop(*load);
}

}  // namespace
}  // namespace weft::test
