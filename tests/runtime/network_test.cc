// What a service needs beyond single reads and writes, on io_uring and on epoll.

#include <fcntl.h>
#include <unistd.h>

#include "helpers/conditions.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

Pair makePipe() {
  int ends[2] = {-1, -1};
  EXPECT_EQ(::pipe(ends), 0);
  return {Descriptor::adopt(ends[0]).value, Descriptor::adopt(ends[1]).value};
}

// Requests a stop once the caller has had time to begin its wait.
class LateStop {
 public:
  ~LateStop() { join(thread_); }
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  ThreadId thread_ = start([this] {
    sleep(kUntilParked);
    source_.request_stop();
  });
};

// Whether to use io_uring.
class Network : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(usesIoUring() == GetParam(), "io_uring is not allowed here");
  }

  TestRuntime runtime_{2, {.ioUring = GetParam()}};
};

#ifdef WEFT_EMULATED
INSTANTIATE_TEST_SUITE_P(Epoll, Network, testing::Values(false));
#else
INSTANTIATE_TEST_SUITE_P(RingAndEpoll, Network, testing::Bool());
#endif

// ---- Descriptors that something else owns ----

TEST_P(Network, ThreadsWaitForABlockingDescriptorAndLeaveItAsItWas) {
  int ends[2];
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  const auto writer = start([&] {
    sleep(kUntilParked);
    EXPECT_EQ(::write(ends[1], "x", 1), 1);
  });
  onThreads(3, 1, [&](int) {
    pollfd wanted{ends[0], POLLIN, 0};
    EXPECT_EQ(waitReady({&wanted, 1}).value, 1U);
    EXPECT_EQ(wanted.revents, POLLIN);
  });
  join(writer);
  EXPECT_EQ(::fcntl(ends[0], F_GETFL) & O_NONBLOCK, 0);
  for (const int end : ends) ::close(end);
}

TEST_P(Network, AWaitForSeveralDescriptorsNamesTheReadyOnes) {
  onUserThread([] {
    Pair quiet = makePipe();
    Pair busy = Listener().connectedPair();
    const Descriptor file = Descriptor::adopt(::open("/dev/null", O_RDONLY)).value;
    std::array<pollfd, 5> wanted{{{quiet.first.fd(), POLLIN, 0},
                                  {-1, POLLIN, 0},
                                  {file.fd(), POLLPRI, 0},
                                  {busy.first.fd(), POLLPRI, 0},
                                  {busy.first.fd(), POLLRDHUP, 0}}};
    EXPECT_EQ(waitReady(wanted, 1ms).error, std::errc::timed_out);
    EXPECT_EQ(waitReady(wanted, {}, LateStop().token()).error, std::errc::operation_canceled);
    EXPECT_EQ(waitReady({}, 1ms).error, std::errc::timed_out);

    const auto sender = start([&] {
      sleep(kUntilParked);
      EXPECT_EQ(::send(busy.second.fd(), "!", 1, MSG_OOB), 1);
    });
    EXPECT_EQ(waitReady(wanted).value, 1U);
    EXPECT_EQ(wanted[3].revents, POLLPRI);
    join(sender);
  });
}

TEST_P(Network, AWaitForRoomDoesNotDisturbTheDescriptorsOwner) {
  onUserThread([] {
    Pair pair = Listener().connectedPair();
    std::vector<std::byte> block(1 << 16);
    std::size_t unread = 0;
    pollfd wanted{pair.first.fd(), POLLOUT, 0};
    while (waitReady({&wanted, 1}, kUntilParked)) unread += pair.first.write(block, 0s).value;
    auto owner = async([&] { return readText(pair.first); });
    auto reader = async([&] {
      sleep(kUntilParked);
      while (unread != 0) unread -= pair.second.read(block).value;
    });
    EXPECT_EQ(waitReady({&wanted, 1}).value, 1U);
    reader.get();
    EXPECT_TRUE(pair.second.write(bytesOf("still heard")));
    EXPECT_EQ(owner.get(), "still heard");
  });
}

}  // namespace
}  // namespace weft::test
