#include <cstdlib>

#include "c_api_cases.h"
#include "sched/waiting.h"
#include "test_runtime.h"
#include "weft/c.h"

namespace weft::test {
namespace {

TEST(CApi, StartsAndStops) {
  ::setenv("WEFT_SOCKET", "none", 1);
  EXPECT_STREQ(checkLifecycleInC(), nullptr);
}

TEST(CApi, RunsThreadsLocksAndConditions) {
  const TestRuntime runtime(2);
  EXPECT_STREQ(checkThreadsInC(), nullptr);
  EXPECT_STREQ(checkLocksInC(), nullptr);
  EXPECT_STREQ(checkConditionsInC(), nullptr);
}

TEST(CApi, AKeyThatIsClearedLeavesNoEntry) {
  const auto entries = detail::recordOfCaller().locals.size();
  int value = 0;
  const weft_key key = weft_key_create(nullptr);
  ASSERT_EQ(weft_key_set(key, &value), 0);
  EXPECT_EQ(detail::recordOfCaller().locals.size(), entries + 1);
  ASSERT_EQ(weft_key_set(key, nullptr), 0);
  EXPECT_EQ(detail::recordOfCaller().locals.size(), entries);
}

}  // namespace
}  // namespace weft::test
