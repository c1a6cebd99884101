#include <cstdlib>

#include "c_api_cases.h"
#include "test_runtime.h"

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

}  // namespace
}  // namespace weft::test
