#include <gtest/gtest.h>

#include "helpers/conditions.h"
#include "support/child_process.h"
#include "support/cpu_list.h"
#include "support/text.h"

namespace weft::bench {
namespace {

constexpr const char* kPeer = WEFT_BIN_DIR "/weft-peer-cpp";
constexpr auto kTimeout = std::chrono::seconds(30);

TEST(Peers, PrintOnePositiveNumberForEveryCase) {
  const auto cpus = support::getAffinity();
  WEFT_REQUIRE(cpus.size() >= 2, "needs two CPUs");
  for (const std::string kind : {"thread", "fiber"}) {
    for (const std::string name : {"create", "notify", "yield", "null-yield", "fan-out", "chain"}) {
      SCOPED_TRACE(testing::Message() << kind << " " << name);
      support::ChildProcess peer(
          {kPeer, kind, name, std::to_string(cpus[0]), std::to_string(cpus[1]), "200"});
      const auto status = peer.wait(kTimeout);
      // On a busy machine the kernel may start every thread on its creator's core.
      if (kind == "thread" && peer.errors().find("no sample") != std::string::npos) continue;
      ASSERT_EQ(status, 0) << peer.errors();
      EXPECT_GT(support::parseNumber<double>(support::trim(peer.output())), 0) << peer.output();
    }
  }
}

TEST(Peers, RefuseAnUnknownKind) {
  support::ChildProcess peer({kPeer, "process", "create", "0", "1", "10"});
  EXPECT_EQ(peer.wait(kTimeout), 2);
  EXPECT_NE(peer.errors().find("usage"), std::string::npos);
}

}  // namespace
}  // namespace weft::bench
