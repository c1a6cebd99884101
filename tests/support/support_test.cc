#include <gtest/gtest.h>

#include <system_error>

#include "support/child_process.h"
#include "support/cpu_list.h"
#include "support/text.h"

namespace weft::support {
namespace {

using namespace std::chrono_literals;

TEST(CpuList, ReadsAndWritesTheKernelsFormat) {
  EXPECT_EQ(parseCpuList("0-2,8,300-301\n"), (CpuList{0, 1, 2, 8, 300, 301}));
  EXPECT_EQ(parseCpuList("\n"), CpuList{});
  EXPECT_EQ(formatCpuList({0, 1, 2, 8, 300, 301}), "0-2,8,300-301");
}

TEST(CpuList, RefusesMalformedLists) {
  for (const char* text : {"a", "1,", ",1", "3-1", "-1", "1-", "0-999999999"}) {
    EXPECT_FALSE(parseCpuList(text)) << text;
  }
}

TEST(Text, ControlCharactersBecomeVisible) {
  EXPECT_EQ(printable("a\n\x1b[2J\\"), "a\\x0a\\x1b[2J\\\\");
}

TEST(ChildProcess, ReportsOutputAndStatus) {
  ChildProcess child({"sh", "-c", "echo $WORD; echo bad >&2; exit 3"},
                     {.environment = {"WORD=good"}});
  EXPECT_EQ(child.wait(20s), 3);
  EXPECT_EQ(child.output(), "good\n");
  EXPECT_EQ(child.errors(), "bad\n");
}

TEST(ChildProcess, StopEndsIt) { EXPECT_EQ(ChildProcess({"sleep", "60"}).stop(), 128 + SIGTERM); }

TEST(ChildProcess, MissingProgramThrows) {
  EXPECT_THROW(ChildProcess({"no-such-program"}), std::system_error);
}

}  // namespace
}  // namespace weft::support
