// Streams whose every byte is checked, while cores come, go and stall.

#include <netinet/tcp.h>

#include <random>
#include <tuple>

#include "helpers/conditions.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

using Random = std::minstd_rand;

// It differs between streams, and has no short period.
std::byte byteAt(int stream, std::size_t offset) {
  return static_cast<std::byte>((offset + 1) * (2 * stream + 0x9e3779b97f4a7c15) >> 56);
}

// Mostly small, since only small calls are batched and only small messages stay read ahead.
std::size_t someSize(Random& random, bool mayBeLarge) {
  return 1 + random() % (mayBeLarge && random() % 8 == 0 ? 50'000 : 200);
}

Deadline someDeadline(Random& random) {
  return random() % 3 == 0 ? Deadline(1us * (random() % 500)) : Deadline();
}

// Gives out stop tokens, and now and then stops all that it has given out.
class Canceller {
 public:
  std::stop_token token() {
    const std::lock_guard lock(mutex_);
    return source_.get_token();
  }
  void cancel() {
    std::stop_source old;
    {
      const std::lock_guard lock(mutex_);
      std::swap(old, source_);
    }
    old.request_stop();
  }

 private:
  Mutex mutex_;
  std::stop_source source_;
};

bool endedEarly(std::error_code error) {
  return error == std::errc::timed_out || error == std::errc::operation_canceled;
}

// Whether to use io_uring, and whether idle cores sleep.
class IoStress : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(usesIoUring() == config_.ioUring, "io_uring is not allowed here");
  }

  // Sends `size` bytes of the stream, from `offset` on. False if the connection is gone.
  bool send(Descriptor& to, int stream, std::size_t offset, std::size_t size, Random& random) {
    std::vector<std::byte> data(size);
    for (std::byte& byte : data) byte = byteAt(stream, offset++);
    for (std::span rest(data); !rest.empty();) {
      const auto [count, error] = to.write(rest, someDeadline(random), canceller_.token());
      if (error && !endedEarly(error)) return false;
      rest = rest.subspan(count);
    }
    return true;
  }

  // Receives and checks the stream's next bytes. Returns none at its end.
  IoResult<std::size_t> receive(Descriptor& from, int stream, std::size_t offset, Random& random) {
    std::vector<std::byte> data(someSize(random, true));
    for (;;) {
      if (random() % 8 == 0) std::ignore = from.waitReadable(someDeadline(random));
      const auto result = from.read(data, someDeadline(random), canceller_.token());
      if (endedEarly(result.error)) continue;
      for (std::size_t index = 0; index < result.value; ++index) {
        if (data[index] == byteAt(stream, offset + index)) continue;
        ADD_FAILURE() << "stream " << stream << " is wrong at byte " << offset + index;
        return {};
      }
      return result;
    }
  }

  // Sends back as many bytes of the stream as it gets, and returns how many those were.
  std::size_t serve(Descriptor& socket, int stream, bool mayBeReset, Random& random) {
    for (std::size_t offset = 0;;) {
      const auto [count, error] = receive(socket, stream, offset, random);
      EXPECT_TRUE(!error || (mayBeReset && error == std::errc::connection_reset)) << error;
      if (count == 0) return offset;
      if (!send(socket, stream, offset, count, random)) {
        EXPECT_TRUE(mayBeReset);
        return offset;
      }
      offset += count;
    }
  }

  // One connection from its start to its end. Its number decides how it behaves.
  void converse(Listener& listener, int stream, Random& random) {
    const bool resets = stream % 5 == 0;
    const bool isBulky = stream % 7 == 0;
    Pair pair = listener.connectedPair();
    Descriptor& client = pair.first;
    Descriptor& server = pair.second;
    for (const Descriptor* end : {&client, &server}) {
      const int on = 1;
      const int small = 4096;
      ::setsockopt(end->fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      ::setsockopt(end->fd(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
    }
    if (stream % 3 == 0) {
      EXPECT_FALSE(client.readAhead());
    }
    std::size_t served = 0;
    Random serverRandom(random());
    const ThreadId serving = start([&] { served = serve(server, stream, resets, serverRandom); });

    std::size_t sent = 0;
    std::size_t received = 0;
    for (int round = 0; round < 30 && (round < 2 || !end_.hasPassed()); ++round) {
      const std::size_t size = someSize(random, isBulky);
      Random senderRandom(random());
      const auto sendRequest = [&] { EXPECT_TRUE(send(client, stream, sent, size, senderRandom)); };
      // A large request comes back while it is still being sent, to a reader that is slow to start.
      ThreadId sending;
      if (size > 1000) {
        sending = start(sendRequest);
        sleep(1ms);
      } else {
        sendRequest();
      }
      while (received < sent + size) {
        const std::size_t count = receive(client, stream, received, random).value;
        if (count == 0) break;
        received += count;
      }
      join(sending);
      sent += size;
      EXPECT_EQ(received, sent);
    }
    EXPECT_TRUE(send(client, stream, sent, 10, random));
    if (resets) {
      const linger abort{.l_onoff = 1, .l_linger = 0};
      ::setsockopt(client.fd(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
      EXPECT_FALSE(client.close());
    } else {
      ::shutdown(client.fd(), SHUT_WR);
    }
    join(serving);
    EXPECT_TRUE(resets || served == sent + 10) << "stream " << stream;
  }

  void disturb(Random& random) {
    for (; !end_.hasPassed(); sleep(1us * (random() % 4000))) {
      const auto choice = random() % 8;
      if (choice < 2) runtime_.offerCores(static_cast<int>(random() % 4));
      if (choice == 2) onUserThread([length = 1us * (random() % 12'000)] { spinFor(length); });
      if (choice > 2) canceller_.cancel();
    }
  }

  const Config config_{.lend = std::get<1>(GetParam()), .ioUring = std::get<0>(GetParam())};
  TestRuntime runtime_{1, config_};
  Canceller canceller_;
  const Deadline end_ = 300ms;
};

#ifdef WEFT_EMULATED
INSTANTIATE_TEST_SUITE_P(Epoll, IoStress,
                         testing::Combine(testing::Values(false), testing::Bool()));
#else
INSTANTIATE_TEST_SUITE_P(RingAndEpoll, IoStress,
                         testing::Combine(testing::Bool(), testing::Bool()));
#endif

// --gtest_random_seed repeats a run's choices, though not its timing.
TEST_P(IoStress, EveryByteArrivesOnceAndInOrder) {
  constexpr int kUserThreads = 40;
  const int seed = testing::UnitTest::GetInstance()->random_seed();
  SCOPED_TRACE("seed " + std::to_string(seed));
  std::atomic<int> streams = 0;
  onThreads(kUserThreads, 2, [&](int index) {
    Random random(100 * seed + index + 1);
    if (index == kUserThreads) return disturb(random);
    Listener listener;
    if (index % 2 == 1) {
      EXPECT_FALSE(listener.socket.readAhead());
    }
    do {
      converse(listener, streams++, random);
    } while (!end_.hasPassed());
  });
  EXPECT_FALSE(HasFailure());
}

}  // namespace
}  // namespace weft::test
