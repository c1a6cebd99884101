#include <gtest/gtest.h>
#include <unistd.h>

#include "host/profiles/memcached_arguments.h"

namespace weft::memcached {
namespace {

using Words = std::vector<std::string>;

constexpr Circumstances kRoomy{.cores = 7};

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
  EXPECT_EQ(adapt({}, kRoomy).arguments, Words{"-t61"});
  EXPECT_TRUE(adapt({}, kRoomy).keepsDefaultLimit);
  EXPECT_EQ(adapt({}, kRoomy).addedWorkers, 57);
  EXPECT_EQ(adapt({"-c30"}, kRoomy).arguments, Words{"-c42"});
  EXPECT_EQ(adapt({"-c200"}, {.cores = 7, .descriptorsPerWorker = 5}).arguments,
            (Words{"-t61", "-c497"}));
}

TEST(MemcachedCommandLine, ReadsTheLimitInEverySpellingThatMemcachedAccepts) {
  for (const auto& [given, expected] :
       std::vector<std::pair<Words, Words>>{{{"-c", "200"}, {"-c", "440"}},
                                            {{"-c 200"}, {"-c440"}},
                                            {{"-c", "+200"}, {"-c", "440"}},
                                            {{"-c", "\t0200abc"}, {"-c", "440"}},
                                            {{"-c4294967496"}, {"-c440"}},
                                            {{"-vc200"}, {"-vc440"}},
                                            {{"-vMc", "200"}, {"-vMc", "440"}},
                                            {{"--conn-limit=200"}, {"--conn-limit=440"}},
                                            {{"--c", "200"}, {"--c", "440"}},
                                            {{"-c5", "-c200"}, {"-c5", "-c440"}},
                                            {{"stray", "-v", "words", "-c", "200", "here"},
                                             {"stray", "-v", "words", "-c", "440", "here"}},
                                            {{"-c200", "--", "-c9"}, {"-c440", "--", "-c9"}}}) {
    Words adapted = adapt(given, kRoomy).arguments;
    ASSERT_EQ(adapted.front(), "-t61") << testing::PrintToString(given);
    adapted.erase(adapted.begin());
    EXPECT_EQ(adapted, expected);
  }
}

TEST(MemcachedCommandLine, IsNotMisledByValuesThatLookLikeOptions) {
  for (Words given : {Words{"-U", "0"},
                      {"-U 0"},
                      {"-U00"},
                      {"-U11211", "--udp=off"},
                      {"-P", "-t"},
                      {"-uroot"},
                      {"-ukurt"},
                      {"--pidfile", "-k"},
                      {"--auth", "--threads=3"},
                      {"--unix-socket", "-c5"},
                      {"--user", "--"},
                      {"-o", "ext_path=/hashpower=1:1G"}}) {
    Words expected = given;
    given.emplace_back("-c200");
    expected.insert(expected.begin(), "-t61");
    expected.emplace_back("-c440");
    EXPECT_EQ(adapt(given, kRoomy).arguments, expected);
  }
}

TEST(MemcachedCommandLine, LeavesTheWorkerCountToWhoeverGivesItOrDependsOnIt) {
  for (Words given : {Words{"-t", "3"},
                      {"-t 3"},
                      {"-dvt3"},
                      {"--threads=3"},
                      {"--thr", "3"},
                      {"--verbose", "-t3"},
                      {"-U", "11211"},
                      {"-N", "2"},
                      {"-k"},
                      {"-dkv"},
                      {"--lo"},
                      {"-o", "modern,hashpower=13"},
                      {"-oworker_logbuf_size=65536", "-omodern"},
                      {"--extended=read_buf_mem_limit=1"}}) {
    given.emplace_back("-c1024");
    const Words adapted = adapt(given, kRoomy).arguments;
    given.back() = "-c1036";
    EXPECT_EQ(adapted, given);
  }
}

TEST(MemcachedCommandLine, LeavesMistakesForMemcachedToReport) {
  for (const Words& given : {Words{"-c"},
                             {"-m"},
                             {"-c", "many"},
                             {"-c0"},
                             {"-c-4"},
                             {"-c=300"},
                             {"--l"},
                             {"--lock-memory=1"},
                             {"-c200", "--no-such-option"}}) {
    EXPECT_EQ(adapt(given, kRoomy).arguments, given);
  }
}

TEST(MemcachedCommandLine, StaysWithinTheLimitsOfTheProcess) {
  const auto within = [](long descriptors) {
    return adapt({"-c200"}, {.cores = 7, .mostDescriptors = descriptors}).arguments;
  };
  EXPECT_EQ(within(440), (Words{"-t61", "-c440"}));
  EXPECT_EQ(within(439), Words{"-c212"});
  EXPECT_EQ(within(205), Words{"-c205"});
  EXPECT_EQ(within(199), Words{"-c200"});
  EXPECT_EQ(adapt({"-c2147483647"}, kRoomy).arguments, Words{"-c2147483647"});
  EXPECT_EQ(adapt({"-c200"}, {.cores = 7, .mayAddWorkers = false}).arguments, Words{"-c212"});
}

TEST(MemcachedCommandLine, LeavesGetoptReadyForTheServer) {
  // This stops in the middle of a cluster.
  adapt({"-v!k"}, kRoomy);
  std::string name = "memcached";
  std::string option = "-d";
  const std::array<char*, 3> argv{name.data(), option.data(), nullptr};
  EXPECT_EQ(::getopt(2, argv.data(), "dk"), 'd');
  EXPECT_EQ(::opterr, 1);
}

TEST(MemcachedCommandLine, CountsAWorkersDescriptorsByTheVersion) {
  for (const auto& [constants, count] : {std::pair{"END VERSION 1.6.18 OK", 4},
                                         {"VERSION 1.5.22", 4},
                                         {"VERSION 1.6.21", 4},
                                         {"VERSION 1.6.22", 5},
                                         {"VERSION 1.7.0", 5},
                                         {"VERSION 2.0.0", 5},
                                         {"VERSION 1.", 5},
                                         {"", 5}}) {
    EXPECT_EQ(descriptorsPerWorker(constants), count) << constants;
  }
}

}  // namespace
}  // namespace weft::memcached
