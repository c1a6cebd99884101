#include <gtest/gtest.h>

#include "host/profiles/memcached_arguments.h"

namespace weft::memcached {
namespace {

using Words = std::vector<std::string>;

constexpr int kCores = 7;

TEST(MemcachedCommandLine, RecognisesTheServerByName) {
  EXPECT_TRUE(isMemcached("memcached"));
  EXPECT_TRUE(isMemcached("/usr/bin/memcached"));
  EXPECT_FALSE(isMemcached("/usr/bin/memcached_exporter"));
  EXPECT_FALSE(isMemcached("/opt/memcached/start"));
}

TEST(MemcachedCommandLine, PicksAPrimeNumberOfWorkersThatCoversTheCores) {
  for (const auto& [cores, workers] : {std::pair{1, 5}, {2, 17}, {7, 61}, {30, 61}, {63, 127}}) {
    EXPECT_EQ(workersFor(cores), workers) << cores;
  }
}

TEST(MemcachedCommandLine, AddsWorkersAndTheDescriptorsThatTheyTake) {
  EXPECT_EQ(adapt({}, kCores).arguments, Words{"-t61"});
  EXPECT_TRUE(adapt({}, kCores).keepsDefaultLimit);
  EXPECT_EQ(adapt({"-c30"}, kCores).arguments, (Words{"-c30", "-c38"}));
  for (const Words& given : {Words{"-c", "200"},
                             {"-vc200"},
                             {"--conn-limit=200"},
                             {"--conn", "200"},
                             {"-c5", "-c200"},
                             {"-c200", "-U", "0"},
                             {"-c200", "-P", "-t"},
                             {"-c200", "-uroot"}}) {
    Words expected = given;
    expected.insert(expected.begin(), "-t61");
    expected.emplace_back("-c436");
    EXPECT_EQ(adapt(given, kCores).arguments, expected);
  }
  EXPECT_EQ(adapt({"-c200", "--", "-t"}, kCores).arguments,
            (Words{"-t61", "-c200", "-c436", "--", "-t"}));
}

TEST(MemcachedCommandLine, LeavesTheWorkerCountToWhoeverGivesItOrDependsOnIt) {
  for (Words given : {Words{"-t", "3"},
                      {"-dvt3"},
                      {"--threads=3"},
                      {"--thr", "3"},
                      {"-U", "11211"},
                      {"-N", "2"},
                      {"-o", "modern,hashpower=13"},
                      {"--extended=read_buf_mem_limit=1"}}) {
    given.emplace_back("-c1024");
    const Words adapted = adapt(given, kCores).arguments;
    given.emplace_back("-c1032");
    EXPECT_EQ(adapted, given);
  }
}

TEST(MemcachedCommandLine, LeavesMistakesForMemcachedToReport) {
  for (const Words& given :
       {Words{"-c"}, {"-m"}, {"-c", "many"}, {"-c0"}, {"-c-4"}, {"-c2147483647"}}) {
    EXPECT_EQ(adapt(given, kCores).arguments, given);
  }
}

}  // namespace
}  // namespace weft::memcached
