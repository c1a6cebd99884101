// The I/O threads of Redis 8 and Valkey, for which the main thread waits by spinning. Those of
// Redis 8 have event loops of their own, so they are workers too and may need the same core.

#include "redis_family.h"

namespace weft::test {
namespace {

using IoThreads = RedisFamily;
INSTANTIATE_TEST_SUITE_P(Newer, IoThreads, testing::Values(kRedis8, kValkey),
                         testing::PrintToStringParamName());

TEST_P(IoThreads, PauseForClientListUnderLoad) {
  for (const CommandLine& flags : {CommandLine{}, CommandLine{"--min_cores=1", "--max_cores=1"}}) {
    SCOPED_TRACE(testing::PrintToString(flags));
    Redis& server = startServer("", flags);
    LoadGenerator load(server.port(), kRedisMix);
    load.preload();
    load.start(kLightLoad);
    for (int round = 0; round < 10; ++round) {
      const auto lines = std::ranges::count(ask(server, {"client", "list"}), '\n') + 1;
      ASSERT_GT(lines, kRedisMix.connections);
    }
    EXPECT_TRUE(worksHosted(*arbiter, server.pid()));
    expectMoreRepliesAndStop(load);

    const auto stats = ask(server, {"info", "stats"});
    EXPECT_TRUE(contains(stats, "io_threaded_reads_processed:"));
    EXPECT_FALSE(contains(stats, "io_threaded_reads_processed:0"));
    EXPECT_EQ(server.process().stop(SIGTERM, kHangTimeout), 0) << server.process().output();
  }
}

}  // namespace
}  // namespace weft::test
