#include "weft/core_estimator.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <stdexcept>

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

TEST_F(Estimator, GivesEveryCoreBackAfterAPeakOfAnyShape) {
  for (const double utilization : {0.001, 0.5, 30.0}) {
    carry(1, 1, 10ms);
    ASSERT_GT(carry(utilization, 20, 25ms), 20);
    EXPECT_EQ(carry(0, 0, 1s), 0) << utilization;
  }
}

TEST_F(Estimator, TakesASecondCoreForTwoBusyThreadsButNotForOne) {
  EXPECT_EQ(carry(1, 1, 10s), 1);
  EXPECT_EQ(carry(1, 2), 2);
}

// Cores whose queues follow from their utilisation, about as under two random choices.
struct Machine {
  // Returns the last request, after that long with `work` cores' worth of load.
  int carry(double work, std::chrono::milliseconds duration) {
    int asked = 0;
    for (; duration > 0ms; duration -= interval) {
      // Poisson arrivals of 100 us each.
      const double offered = work + noise * std::sqrt(0.04 * work) * normal(random);
      const double busy = cores == 0 ? 0 : std::clamp(offered / cores, 0.0, 1.0);
      const double loadFactor = busy < 1 ? busy + 2.6 * std::pow(busy, 3) : 56;
      asked = estimator.update(
          {interval, cores, cores == 0 ? std::min(work, 1.0) : busy * cores, loadFactor});
      const int granted = std::min(asked, limit);
      changes += granted != cores ? 1 : 0;
      cores = granted;
    }
    return asked;
  }

  CoreEstimator estimator;
  int limit = 1000;
  std::chrono::milliseconds interval = 5ms;
  double noise = 0;
  int cores = 0;
  int changes = 0;
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::normal_distribution<> normal;
};

// What Machine needs for the default load factor, which it shows at a utilisation of 67%.
double needFor(double work) { return work / 0.669; }

TEST(EstimatorOnAMachine, FollowsATenfoldStepInTwoSamplesEachWay) {
  Machine machine;
  EXPECT_NEAR(machine.carry(8, 2s), needFor(8), 1);
  EXPECT_GT(machine.carry(80, 10ms), 80);
  EXPECT_NEAR(machine.carry(80, 2s), needFor(80), 2);
  EXPECT_NEAR(machine.carry(8, 10ms), needFor(8), 1);
}

TEST(EstimatorOnAMachine, SettlesUnderANoisySteadyLoad) {
  for (const double work : {1.5, 4.0, 8.0, 30.0, 80.0}) {
    Machine machine{.noise = 1};
    machine.carry(work, 2s);
    machine.changes = 0;
    EXPECT_NEAR(machine.carry(work, 10s), needFor(work), 1 + 0.08 * work);
    EXPECT_LE(machine.changes, 10) << work;
  }
}

TEST(EstimatorOnAMachine, DoesNotWindUpWhileItIsRefused) {
  Machine machine{.limit = 4};
  const int asked = machine.carry(40, 1s);
  EXPECT_GT(asked, 4);
  EXPECT_LE(asked, 16);
  for (int sample = 0; sample < 20'000; ++sample) ASSERT_EQ(machine.carry(40, 5ms), asked);
  EXPECT_EQ(machine.carry(1, 10ms), 2);
}

TEST(EstimatorOnAMachine, KeepsAskingForCoresThatWereTakenAway) {
  Machine machine;
  const int settled = machine.carry(20, 2s);
  // The sample of the interval in which they went still shows their work.
  EXPECT_GT(machine.estimator.update({5ms, 3, 20, 1.4}), 3);
  machine.cores = machine.limit = 3;
  for (int sample = 0; sample < 200; ++sample) ASSERT_GT(machine.carry(20, 5ms), 3);
  machine.cores = machine.limit = 0;
  EXPECT_EQ(machine.carry(20, 1s), 1);
  machine.limit = 1000;
  EXPECT_GT(machine.carry(20, 20ms), 20);
  EXPECT_NEAR(machine.carry(20, 2s), settled, 1);
}

TEST(EstimatorOnAMachine, ComesToTheSameAnswersAtAnyInterval) {
  for (const auto interval : {1ms, 20ms, 1000ms}) {
    Machine machine{.interval = interval};
    EXPECT_NEAR(machine.carry(20, 10s), needFor(20), 1.5) << interval.count();
    EXPECT_EQ(machine.carry(0, 1s + 4 * interval), 0) << interval.count();
  }
}

TEST(EstimatorOnAMachine, IsNotUpsetByALateEmptyOrSenselessSample) {
  Machine machine;
  const int settled = machine.carry(20, 2s);
  machine.interval = 60s;
  EXPECT_EQ(machine.carry(20, 60s), settled);
  machine.interval = 5ms;
  EXPECT_EQ(machine.estimator.update({0ms, settled, 0, 0}), settled);
  EXPECT_EQ(machine.estimator.update({5ms, settled, 20, std::nan("")}), settled);
  EXPECT_EQ(machine.carry(20, 1s), settled);
  EXPECT_GT(machine.carry(40, 5ms), 40);
}

TEST(EstimatorOnAMachine, KeepsACoreForEachThreadThatNeverQueues) {
  CoreEstimator estimator;
  for (int sample = 0; sample < 1000; ++sample) ASSERT_EQ(estimator.update({5ms, 40, 40, 1}), 40);
}

TEST(EstimatorKnobs, HoldsTheLoadFactorThatIsAskedFor) {
  // Machine shows these at utilisations of 40% and 80%.
  EXPECT_NEAR(Machine{CoreEstimator({.loadFactor = 0.566})}.carry(20, 3s), 50, 1);
  EXPECT_NEAR(Machine{CoreEstimator({.loadFactor = 2.131})}.carry(20, 3s), 25, 1);
}

TEST(EstimatorKnobs, HysteresisKeepsCoresThroughASmallFallButNotALargeOne) {
  Machine eager;
  Machine patient{CoreEstimator({.hysteresis = 0.3})};
  const int before = patient.carry(40, 3s);
  eager.carry(40, 3s);
  EXPECT_NEAR(eager.carry(36, 3s), needFor(36), 2);
  EXPECT_EQ(patient.carry(36, 3s), before);
  EXPECT_LT(patient.carry(10, 3s), before / 2);
}

TEST(EstimatorKnobs, NamesABadValueAndItsRange) {
  const auto errorOf = [](const EstimatorOptions& options) -> std::string {
    try {
      const CoreEstimator estimator(options);
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
    return "accepted";
  };
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  for (const double value : {0.0, -1.0, 56.0, kNan}) {
    const std::string error = errorOf({.loadFactor = value});
    EXPECT_TRUE(error.starts_with("EstimatorOptions::loadFactor is ")) << error;
    EXPECT_TRUE(error.ends_with("above 0 and below 56")) << error;
  }
  for (const double value : {-0.1, 1.0, 9.0, kNan}) {
    const std::string error = errorOf({.hysteresis = value});
    EXPECT_TRUE(error.starts_with("EstimatorOptions::hysteresis is ")) << error;
    EXPECT_TRUE(error.ends_with("from 0 to below 1")) << error;
  }
  EXPECT_EQ(errorOf({.loadFactor = 55, .hysteresis = 0}), "accepted");
}

}  // namespace
}  // namespace weft
