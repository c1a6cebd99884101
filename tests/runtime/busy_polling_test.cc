// NAPI busy polling, across a veth pair between two network namespaces of the test's own.

#include <thread>
#include <tuple>

#include "helpers/conditions.h"
#include "helpers/network.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

using support::FileDescriptor;

constexpr in_addr_t kServerAddress = 0x0a000001;

// Whether to use io_uring, whether to read ahead, and whether the core is lent.
class BusyPolling : public testing::TestWithParam<std::tuple<bool, bool, bool>> {};
INSTANTIATE_TEST_SUITE_P(RingAndEpoll, BusyPolling,
                         testing::Combine(testing::Bool(), testing::Bool(), testing::Bool()));

TEST_P(BusyPolling, OnlyADedicatedCorePollsTheDevice) {
  const auto [ring, readsAhead, isLent] = GetParam();
  const Network inside;
  const Network outside;
  WEFT_REQUIRE(inside.exists() && outside.exists(), "making a network namespace needs root");
  inside.wireTo(outside);
  std::optional<Listener> listener;
  inside.enter([&] { listener.emplace(0, kServerAddress); });
  FileDescriptor client;
  outside.enter([&] { client = FileDescriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)); });
  ASSERT_FALSE(HasFailure());
  ASSERT_EQ(::connect(client.get(), listener->name(), sizeof listener->address), 0);
  if (readsAhead) {
    ASSERT_FALSE(listener->socket.readAhead());
  }

  const TestRuntime runtime(1, {.lend = isLent, .ioUring = ring});
  WEFT_REQUIRE(usesIoUring() == ring, "io_uring is not allowed here");
  const ThreadId server = start([&] {
    Descriptor socket = listener->socket.accept().value;
    for (std::string text; !(text = readText(socket)).empty() && socket.write(bytesOf(text));) {
    }
  });
  const auto converse = [&] {
    for (char request = 0; request < 30; ++request) {
      char reply = -1;
      std::this_thread::sleep_for(100us);
      EXPECT_EQ(::send(client.get(), &request, 1, MSG_NOSIGNAL), 1);
      EXPECT_EQ(::recv(client.get(), &reply, 1, 0), 1);
      EXPECT_EQ(reply, request);
    }
    return inside.polledPackets();
  };
  if (isLent || !kernelCanBusyPoll()) {
    EXPECT_LE(converse(), 0);
  } else {
    EXPECT_TRUE(eventually([&] { return converse() >= 5; }));
    // It goes on after a quiet spell, and meanwhile the core still starts threads and ends sleeps.
    onUserThread([] { sleep(30ms); });
    const long before = inside.polledPackets();
    EXPECT_TRUE(eventually([&] { return converse() >= before + 5; }));
  }
  ::shutdown(client.get(), SHUT_WR);
  join(server);
}

}  // namespace
}  // namespace weft::test
