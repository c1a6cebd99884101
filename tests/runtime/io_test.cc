// Descriptors, on io_uring and on epoll.

#include <netinet/in.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <random>
#include <string>
#include <tuple>

#include "cores/embedded_allocator.h"
#include "helpers/conditions.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

// Whether to use io_uring, and whether idle cores sleep.
class Io : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(usesIoUring() == config_.ioUring, "io_uring is not allowed here");
  }

  const Config config_{.lend = std::get<1>(GetParam()), .ioUring = std::get<0>(GetParam())};
  std::optional<TestRuntime> runtime_{std::in_place, 2, config_};
};

#ifdef WEFT_EMULATED
INSTANTIATE_TEST_SUITE_P(Epoll, Io, testing::Combine(testing::Values(false), testing::Bool()));
#else
INSTANTIATE_TEST_SUITE_P(RingAndEpoll, Io, testing::Combine(testing::Bool(), testing::Bool()));
#endif

TEST_P(Io, EveryKindOfThreadWaitsForDataAndSeesTheEnd) {
  const auto converse = [] {
    Listener listener;
    auto server = async([&] {
      Descriptor peer = listener.socket.accept().value;
      const std::string request = readText(peer);
      sleep(kUntilParked);
      EXPECT_TRUE(peer.write(bytesOf(request + " back")));
    });
    sleep(1ms);
    Descriptor client = listener.dial();
    EXPECT_EQ(client.write(bytesOf("hello")).value, 5U);
    EXPECT_FALSE(client.waitReadable());
    // The data and the end have both arrived, and no further edge will.
    server.get();
    sleep(1ms);
    EXPECT_EQ(readText(client), "hello back");
    EXPECT_EQ(readText(client), "");
  };
  for (const int cores : {2, 0}) {
    runtime_->setCores(cores);
    onThreads(2, 1, [&](int) { converse(); });
    onUserThread(converse, kBackgroundClass);
  }
}

TEST_P(Io, ADeadlineOrAStopEndsOneWaitAndLosesNothing) {
  onThreads(1, 1, [](int) {
    Pair pair = Listener().connectedPair();
    EXPECT_EQ(readText(pair.first, 0s), failure(ETIMEDOUT));
    EXPECT_EQ(readText(pair.first, 2ms), failure(ETIMEDOUT));
    EXPECT_EQ(Listener().socket.accept(1ms).error, std::errc::timed_out);

    std::stop_source source;
    auto stopped = async([&] { return readText(pair.first, {}, source.get_token()); });
    auto patient = async([&] { return readText(pair.first); });
    EXPECT_FALSE(join(stopped.thread(), kUntilParked));
    source.request_stop();
    EXPECT_EQ(stopped.get(), failure(ECANCELED));
    EXPECT_TRUE(pair.second.write(bytesOf("one")));
    EXPECT_EQ(patient.get(), "one");

    EXPECT_TRUE(pair.second.write(bytesOf("two")));
    EXPECT_EQ(readText(pair.first, {}, source.get_token()), failure(ECANCELED));
    EXPECT_EQ(readText(pair.first), "two");
  });
}

TEST_P(Io, AWriteWaitsForRoomAndSaysHowFarItGot) {
  onUserThread([] {
    Pair pipe = makePipe();
    const std::string data(std::size_t{1} << 20, 'x');
    const auto part = pipe.second.write(bytesOf(data), 2ms);
    EXPECT_EQ(part.error, std::errc::timed_out);
    EXPECT_GT(part.value, 0U);
    EXPECT_EQ(pipe.second.waitWritable(1ms), std::errc::timed_out);

    auto received = async([&] {
      std::vector<std::byte> buffer(50'000);
      std::size_t total = 0;
      while (const std::size_t count = pipe.first.read(buffer).value) total += count;
      return total;
    });
    EXPECT_EQ(pipe.second.write(bytesOf(data)).value, data.size());
    EXPECT_FALSE(pipe.second.close());
    EXPECT_EQ(received.get(), part.value + data.size());
  });
}

TEST_P(Io, ErrorsAreValues) {
  onUserThread([] {
    Descriptor none;
    EXPECT_EQ(readText(none), failure(EBADF));
    EXPECT_EQ(Descriptor::adopt(-1).error, std::errc::bad_file_descriptor);
    EXPECT_FALSE(Descriptor::socket(-1, SOCK_STREAM));

    Listener listener;
    Pair pair = listener.connectedPair();
    EXPECT_FALSE(pair.second.close());
    await([&] { return pair.first.write(bytesOf("x")).error == std::errc::broken_pipe; });
    ::shutdown(listener.socket.fd(), SHUT_RD);
    EXPECT_EQ(Descriptor::socket(AF_INET, SOCK_STREAM)
                  .value.connect(listener.name(), sizeof listener.address),
              std::errc::connection_refused);
  });
}

TEST_P(Io, AClosedPortIsFreeAtOnce) {
  std::optional<Listener> listener(std::in_place);
  for (int round = 0; round < 20; ++round) {
    onUserThread([&] { EXPECT_FALSE(listener->socket.accept(100us)); }, kOnCore1);
    onUserThread([&] { listener.emplace(in_port_t{listener->address.sin_port}); }, kOnCore2);
  }
}

TEST_P(Io, RegularFilesAndFullUnixListenersWork) {
  onUserThread([] {
    std::FILE* const temporary = std::tmpfile();
    Descriptor file = Descriptor::adopt(::dup(::fileno(temporary))).value;
    std::fclose(temporary);
    EXPECT_TRUE(file.write(bytesOf("stored")));
    ::lseek(file.fd(), 0, SEEK_SET);
    EXPECT_FALSE(file.waitReadable());
    EXPECT_EQ(readText(file), "stored");
    EXPECT_EQ(readText(file), "");

    // The kernel picks an abstract name.
    Descriptor listener = Descriptor::socket(AF_UNIX, SOCK_STREAM).value;
    sockaddr_un address{.sun_family = AF_UNIX};
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    ASSERT_EQ(::bind(listener.fd(), name, sizeof address.sun_family), 0);
    ::listen(listener.fd(), 0);
    ::getsockname(listener.fd(), name, &size);
    onThreads(5, 0, [&](int index) {
      if (index != 0) {
        EXPECT_FALSE(Descriptor::socket(AF_UNIX, SOCK_STREAM).value.connect(name, size));
        return;
      }
      sleep(kUntilParked);
      for (int client = 1; client < 5; ++client) EXPECT_TRUE(listener.accept());
    });
  });
}

TEST_P(Io, ADescriptorOutlivesItsRuntime) {
  Pair pipe = makePipe();
  for (int run = 0; run < 2; ++run) {
    auto reader = async([&] { return readText(pipe.first); });
    EXPECT_FALSE(join(reader.thread(), 2ms));
    EXPECT_TRUE(pipe.second.write(bytesOf("again")));
    EXPECT_EQ(reader.get(), "again");
    runtime_.reset();
    EXPECT_THROW(readText(pipe.first), std::logic_error);
    runtime_.emplace(1, config_);
  }
}

TEST_P(Io, AStalledCoreHoldsUpNoDescriptor) {
  runtime_->setCores(1);
  Pair pipe = makePipe();
  std::atomic<bool> served = false;
  const ThreadId reader = start([&] { served = readText(pipe.first) == "x"; });
  sleep(kUntilParked);
  runtime_->setCores(2);
  onUserThread(
      [&] {
        EXPECT_TRUE(pipe.second.write(bytesOf("x")));
        while (!served) spinFor(10us);
      },
      kOnCore1);
  join(reader);
}

TEST_P(Io, AQuietConnectionOnTheSharedCoreCostsNoTurns) {
  runtime_.reset();
  Config config = config_;
  config.minCores = 1;
  config.policy = makePolicy("partitioned:any,any");
  config.coreSource = std::make_shared<detail::EmbeddedAllocator>(1);
  const Runtime runtime(config);
  await([] { return async(currentCore).get() > kSharedCore; });
  Pair pair = Listener().connectedPair();
  auto reader = async([&] { return readText(pair.first); }, 1);
  const Statistics before = statistics();
  sleep(50ms);
  EXPECT_LT((statistics() - before).threadsRun, 20);
  EXPECT_TRUE(pair.second.write(bytesOf("x")));
  EXPECT_EQ(reader.get(), "x");
}

TEST_P(Io, AnExclusiveThreadThatStartsToPollHoldsUpNoDescriptor) {
  runtime_->setCores(1);
  Pair pipe = makePipe();
  std::atomic<bool> served = false;
  const ThreadId exclusive = start(
      [&] {
        sleep(20ms);
        EXPECT_TRUE(pipe.second.write(bytesOf("x")));
        spinUntil(served);
      },
      kExclusiveClass);
  EXPECT_EQ(readText(pipe.first), "x");
  served = true;
  join(exclusive);
}

TEST_P(Io, NothingIsLostWhileCoresComeAndGo) {
  constexpr int kConnections = 80;
  Listener listener;
  std::vector<Pair> pairs(kConnections);
  for (Pair& pair : pairs) pair = listener.connectedPair();
  const Deadline end = 400ms;
  onThreads(2 * kConnections, 1, [&](int index) {
    std::minstd_rand random(index + 1);
    if (index == 2 * kConnections) {
      for (; !end.hasPassed(); sleep(1us * (random() % 4000))) {
        runtime_->offerCores(static_cast<int>(random() % 4));
      }
    } else if (Descriptor& server = pairs[index / 2].second; index % 2 == 0) {
      for (std::string text; !(text = readText(server, 1us * (random() % 20'000))).empty();) {
        EXPECT_TRUE(text == failure(ETIMEDOUT) || server.write(bytesOf(text)));
      }
    } else {
      Descriptor client = std::move(pairs[index / 2].first);
      for (int round = 0; round < 3 || !end.hasPassed(); ++round) {
        const std::string text = std::to_string(index) + ":" + std::to_string(round);
        ASSERT_TRUE(client.write(bytesOf(text)));
        ASSERT_EQ(readText(client), text);
        if (random() % 4 == 0) sleep(1us * (random() % 3000));
      }
    }
  });
}

}  // namespace
}  // namespace weft::test
