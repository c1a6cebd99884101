// Waiting for a condition, and skipping a test that lacks one.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <thread>

namespace weft::test {

// Polls until `condition` holds. The timeout is generous: it ends a hang, it does not time
// anything.
template <typename Condition>
bool eventually(Condition condition, std::chrono::seconds timeout = std::chrono::seconds(20)) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace weft::test

// Skips the test, saying why, unless `condition` holds. In CI the test fails instead.
#define WEFT_REQUIRE(condition, reason)                                                \
  do {                                                                                 \
    if (!(condition)) {                                                                \
      if (std::getenv("CI") != nullptr) FAIL() << "CI may skip nothing: " << (reason); \
      GTEST_SKIP() << (reason);                                                        \
    }                                                                                  \
  } while (false)
