// The experiments on the runtime run through and report, and the echo example carries its load.

#include <gtest/gtest.h>

#include <filesystem>

#include "bench/programs.h"
#include "echo_clients.h"
#include "helpers/conditions.h"
#include "support/cpu_list.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

std::string reportOf(const CommandLine& arguments) {
  support::ChildProcess process(CommandLine{WEFT_BIN_DIR "/weft-bench"} + arguments +
                                CommandLine{"--json", "--rounds=1"});
  EXPECT_EQ(process.wait(100s), 0) << process.errors();
  return process.output();
}

TEST(Experiments, PrimitivesAndEchoReport) {
  WEFT_REQUIRE(support::getAffinity().size() >= 2, "this needs two CPUs");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, R"("case": "Create, until running")",
                      reportOf({"primitives", "--peers=false", "--batch_ms=2"}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, R"("server": "Weft, epoll, lending")",
                      reportOf({"echo", "--clients=3"}));
}

TEST(EchoExample, HoldsTenThousandConnectionsOnAHandfulOfKernelThreads) {
  constexpr int kClients = 10'000;
  WEFT_REQUIRE(makeRoomForClients(kClients), "ulimit -Hn is too low");
  for (const char* backend : {"WEFT_IO_URING=1", "WEFT_IO_URING=0"}) {
    support::ChildProcess server(
        {WEFT_BIN_DIR "/echo_server"},
        {.environment = {"WEFT_SOCKET=none", "WEFT_MAX_CORES=2", backend}});
    awaitStart(server, "echo_server", [&] { return server.output().ends_with('\n'); });
    const auto entriesOf = [&](const char* folder) {
      const std::filesystem::directory_iterator entries("/proc/" + std::to_string(server.pid()) +
                                                        folder);
      return std::distance(begin(entries), end(entries));
    };
    {
      EchoClients clients(std::stoi(server.output()), kClients);
      for (int round = 0; round < 2; ++round) EXPECT_GE(std::ssize(clients.run(0s)), kClients);
      EXPECT_GT(entriesOf("/fd"), kClients);
      EXPECT_LT(entriesOf("/task"), 10);
    }
    EXPECT_TRUE(test::eventually([&] { return entriesOf("/fd") < 20; }));
  }
}

}  // namespace
}  // namespace weft::bench
