#include "weft/core_estimator.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

using namespace std::chrono_literals;

// An estimator whose every request is granted before the next sample.
class Estimator : public testing::Test {
 protected:
  // Returns the cores held after that long under a load.
  int carry(double utilization, double loadFactor, std::chrono::milliseconds duration = 5ms) {
    for (; duration > 0ms; duration -= 5ms) {
      cores_ = estimator_.update({5ms, cores_, utilization, loadFactor});
    }
    return cores_;
  }

 private:
  CoreEstimator estimator_;
  int cores_ = 0;
};

TEST_F(Estimator, TakesNoCoreForATrickleOrOneSpike) {
  EXPECT_EQ(carry(0.05, 0, 10s), 0);
  EXPECT_EQ(carry(1, 0), 0);
  EXPECT_EQ(carry(0, 0, 1s), 0);
}

TEST_F(Estimator, TakesTheFirstCoreAtOnceAndKeepsItThoughTheLoadGetsCheaper) {
  EXPECT_EQ(carry(0.3, 0, 10ms), 1);
  for (int sample = 0; sample < 1000; ++sample) ASSERT_EQ(carry(0.03, 0.03), 1);
  EXPECT_EQ(carry(0, 0, 100ms), 1);
  EXPECT_EQ(carry(0, 0, 400ms), 0);
}

TEST_F(Estimator, GrowsWhenThreadsQueueAndShrinksWithHysteresis) {
  ASSERT_EQ(carry(0.8, 1.49, 1s), 1);
  EXPECT_EQ(carry(0.8, 1.5), 2);
  EXPECT_EQ(carry(0.72, 0.4, 1s), 2);
  EXPECT_EQ(carry(0.70, 0.4), 1);
}

TEST_F(Estimator, GivesEveryCoreBackAfterAPeakOfAnyShape) {
  for (const double utilization : {0.001, 0.5, 30.0}) {
    carry(1, 1, 10ms);
    ASSERT_EQ(carry(utilization, 20, 100ms), 21);
    EXPECT_EQ(carry(0, 0, 1s), 0) << utilization;
  }
}

}  // namespace
}  // namespace weft
