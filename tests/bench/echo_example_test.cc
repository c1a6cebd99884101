// The echo example carries its load.

#include <gtest/gtest.h>

#include <filesystem>

#include "bench/vocabulary.h"
#include "echo_clients.h"
#include "helpers/conditions.h"
#include "testbed/needs.h"
#include "testbed/programs.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

int socketsOf(pid_t pid) {
  int count = 0;
  const std::string folder = "/proc/" + std::to_string(pid) + "/fd";
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::error_code closed;
    count += entry.is_socket(closed) ? 1 : 0;
  }
  return count;
}

TEST(EchoExample, HoldsTenThousandConnectionsOnAHandfulOfKernelThreads) {
  constexpr int kClients = 10'000;
  try {
    requireDescriptors(kClients + 100);
  } catch (const Unavailable& error) {
    WEFT_REQUIRE(false, error.what());
  }
  for (const char* backend : {"WEFT_IO_URING=1", "WEFT_IO_URING=0"}) {
    support::ChildProcess server(
        {WEFT_BIN_DIR "/echo_server"},
        {.environment = {"WEFT_SOCKET=none", "WEFT_MAX_CORES=2", backend}});
    const int port = awaitPort(server, "echo_server");
    const auto entriesOf = [&](const char* folder) {
      const std::filesystem::directory_iterator entries("/proc/" + std::to_string(server.pid()) +
                                                        folder);
      return std::distance(begin(entries), end(entries));
    };
    const int socketsAtFirst = socketsOf(server.pid());
    {
      EchoClients clients(port, kClients);
      for (int round = 0; round < 2; ++round) EXPECT_GE(std::ssize(clients.run(0s)), kClients);
      EXPECT_GT(entriesOf("/fd"), kClients);
      EXPECT_LT(entriesOf("/task"), 10);
    }
    EXPECT_TRUE(test::eventually([&] { return socketsOf(server.pid()) == socketsAtFirst; }));
  }
}

}  // namespace
}  // namespace weft::bench
