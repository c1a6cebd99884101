// Running one of the built programs to its end, as a user would.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "testbed/programs.h"

namespace weft::test {

using testbed::CommandLine;
using testbed::operator+;  // NOLINT(misc-unused-using-decls)

inline const std::string kWeft = WEFT_BIN_DIR "/weft";
inline const std::string kWeftBench = WEFT_BIN_DIR "/weft-bench";

// Ends a hang; it times nothing.
inline constexpr auto kHangTimeout = std::chrono::seconds(100);

struct Finished {
  pid_t pid = -1;
  // -1 if it hung.
  int status = -1;
  std::string output;
  std::string errors;
};

inline Finished runProgram(const CommandLine& command, const CommandLine& environment = {}) {
  support::ChildProcess child(command, {.environment = environment});
  const int status = child.wait(kHangTimeout).value_or(-1);
  return {child.pid(), status, child.output(), child.errors()};
}

inline testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
}

// Whether it failed with `status` and one line of errors that holds `cause`, and printed no more.
inline testing::AssertionResult failedWith(const Finished& run, int status,
                                           const std::string& cause) {
  if (run.status != status || std::ranges::count(run.errors, '\n') != 1 || !run.output.empty()) {
    return testing::AssertionFailure() << "status " << run.status << ", and it printed:\n"
                                       << run.output << run.errors;
  }
  return contains(run.errors, cause);
}

}  // namespace weft::test
