#include "testbed/batched_clients.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <future>

#include "bench/vocabulary.h"
#include "mock_memcached.h"
#include "testbed/saturating_load.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

// The parameter says whether io_uring may be used.
class Batched : public testing::TestWithParam<bool> {
 protected:
  // Returns the server's end.
  support::FileDescriptor connect() {
    int ends[2];
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    clients.add(support::FileDescriptor(ends[0]));
    return support::FileDescriptor(ends[1]);
  }

  BatchedClients clients{{.patience = 50ms, .mayUseRing = GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(, Batched, testing::Bool());

std::string readFrom(const support::FileDescriptor& socket, std::size_t count) {
  std::string bytes(count, '\0');
  EXPECT_EQ(::recv(socket.get(), bytes.data(), count, MSG_WAITALL), count);
  return bytes;
}

void writeTo(const support::FileDescriptor& socket, const std::string& bytes) {
  EXPECT_EQ(::send(socket.get(), bytes.data(), bytes.size(), 0), bytes.size());
}

TEST_P(Batched, KeepsEachClientsBytesApartOverSeveralBatches) {
  constexpr std::uint32_t kClients = 2 * BatchedClients::kBatch + 3;
  std::vector<support::FileDescriptor> servers;
  std::vector<std::string> replies;
  for (std::uint32_t client = 0; client < kClients; ++client) {
    servers.push_back(connect());
    clients.send(client, std::to_string(100 + client));
    // The later ones take several reads.
    replies.emplace_back(1 + client * 1024, static_cast<char>('A' + client));
  }
  EXPECT_FALSE(clients.poll());
  for (std::uint32_t client = 0; client < kClients; ++client) {
    EXPECT_EQ(readFrom(servers[client], 3), std::to_string(100 + client));
    writeTo(servers[client], replies[client]);
  }
  std::vector<std::string> received(kClients);
  while (clients.poll()) {
    for (const auto& [client, bytes] : clients.receive()) received[client] += bytes;
  }
  EXPECT_TRUE(received == replies);
}

TEST_P(Batched, SendsRequestsLargerThanTheSocketBuffers) {
  const auto large = connect();
  const auto small = connect();
  std::string request(2 << 20, 'a');
  request.back() = 'z';
  auto arrived = std::async(std::launch::async, [&] { return readFrom(large, request.size()); });
  clients.send(0, request);
  clients.send(1, "b");
  // There is a reply, so that a slow machine cannot use up the patience.
  writeTo(small, "c");
  clients.poll();
  EXPECT_TRUE(arrived.get() == request);
  EXPECT_EQ(readFrom(small, 1), "b");
}

TEST_P(Batched, ReportsAHangUpThatFollowsAReply) {
  writeTo(connect(), "a");
  ASSERT_TRUE(clients.poll());
  EXPECT_EQ(clients.receive().size(), 1);
  ASSERT_TRUE(clients.poll());
  EXPECT_THROW(clients.receive(), std::runtime_error);
}

TEST_P(Batched, GivesUpOnASilentServer) {
  const auto server = connect();
  const auto waitForReply = [&] {
    while (!clients.poll()) continue;
  };
  EXPECT_THROW(waitForReply(), std::runtime_error);
  EXPECT_GE(clients.waited(), 50ms);
}

TEST(SaturatingLoad, RefusesAWrongReply) {
  // The mock has stored nothing, so it answers with a miss.
  const test::MockMemcached server;
  SaturatingLoad load(server.port(), {.keys = 10}, {.connections = 1});
  try {
    load.runWhile([] { return false; });
    ADD_FAILURE() << "it took a miss for a hit";
  } catch (const std::runtime_error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "wrong reply: END", error.what());
  }
}

}  // namespace
}  // namespace weft::bench
