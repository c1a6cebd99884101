// Today's arbiter reads every field of the saved state's first format. An arbiter under --scope
// writes only some of them, so this reads a stored sample.

#include <gtest/gtest.h>

#include <filesystem>

#include "daemon/isolate/journal.h"
#include "testbed/temporary_directory.h"

namespace weft::arbiter {
namespace {

TEST(CompatSavedState, FormatOneOpensWhole) {
  const testbed::TemporaryDirectory run;
  std::filesystem::create_directory(run.file("weft-scope-sample"));
  std::filesystem::copy_file(WEFT_SAMPLES_DIR "/state-v1.json",
                             run.file("weft-scope-sample/state.json"));
  Journal journal("sample", run.path());
  const SavedState& state = journal.state();

  EXPECT_TRUE(state.enabledCpusets);

  // A cgroup's name need not be UTF-8.
  const std::string service = "/weft.slice/caf\xc3\xa9\xff.service";
  ASSERT_EQ(state.groups.size(), 2);
  EXPECT_EQ(state.groups[0].group, "/weft");
  EXPECT_EQ(state.groups[0].origin, "");
  EXPECT_FALSE(state.groups[0].splitsOrigin);
  EXPECT_EQ(state.groups[1].group, service + "/app-4711");
  EXPECT_EQ(state.groups[1].origin, service);
  EXPECT_TRUE(state.groups[1].splitsOrigin);

  ASSERT_EQ(state.fences.size(), 2);
  EXPECT_EQ(state.fences.at("/system.slice").inode, 5'000'000'000);
  EXPECT_EQ(state.fences.at("/system.slice").cpus, "");
  EXPECT_EQ(state.fences.at("/user\xff.slice").inode, 77);
  EXPECT_EQ(state.fences.at("/user\xff.slice").cpus, "0-3,6");

  EXPECT_EQ(state.interrupts, (std::map<int, std::string>{{24, "0-7"}, {31, "5"}}));

  ASSERT_EQ(state.affinities.size(), 1);
  EXPECT_EQ(state.affinities[0].thread.id, 815);
  EXPECT_EQ(state.affinities[0].thread.startTime, 6'000'000'000);
  EXPECT_EQ(state.affinities[0].cpus, "2-3");

  ASSERT_EQ(state.clients.size(), 1);
  EXPECT_EQ(state.clients[0].process.id, 4711);
  EXPECT_EQ(state.clients[0].process.startTime, 123456);
  EXPECT_EQ(state.clients[0].credentials.uid, 4001);
  EXPECT_EQ(state.clients[0].credentials.groups, (std::vector<gid_t>{4003, 27}));
}

}  // namespace
}  // namespace weft::arbiter
