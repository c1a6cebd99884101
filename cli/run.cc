// weft run: becomes a server, with the host library preloaded.

#include <gflags/gflags.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "arbiter/control.h"
#include "executable.h"
#include "launch.h"
#include "socket_choice.h"
#include "subcommands.h"
#include "support/cpu_list.h"
#include "support/text.h"
#include "weft/arbiter/core_source.h"
#include "weft/policies.h"

DEFINE_int32(min_cores, 0, "cores to hold even when idle (default: 0)");
DEFINE_int32(max_cores, 0, "the most cores to ask for (default: no limit)");
DEFINE_int32(priority, weft::arbiter::kDefaultPriority, "0, served first, to 7 (default: 4)");
DEFINE_string(policy, "default", "the core policy, such as fixed:2 or latency:p99=100us");
DEFINE_string(mode, "auto", "auto, dedicated (cores that poll) or lend (default: auto)");
DEFINE_bool(lend, false, "the same as --mode=lend");
DEFINE_string(hold_writes, "auto",
              "auto, always or never (default: auto).\n"
              "                     auto holds a busy worker's replies for up to a pass and\n"
              "                     sends them together, in memcached, Redis and Valkey;\n"
              "                     always does so for every reply of any server; never\n"
              "                     switches it off");
DEFINE_bool(require_arbiter, false, "fail unless the arbiter answers and admits this user");
DEFINE_string(argv0, "", "the server's argv[0] (default: SERVER)");

namespace weft::cli {
namespace {

void passOn(const char* flag, int value, int highest, const char* variable) {
  if (!isGiven(flag)) return;
  requireRange(flag, value, 0, highest);
  setVariable(variable, std::to_string(value));
}

// As the runtime reads a word in a variable.
std::string wordIn(const std::string& value) {
  std::string word(support::trim(value));
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word;
}

// With neither flag, the host library goes by the environment, and else chooses auto.
void passOnMode() {
  if (!isGiven("mode") && !isGiven("lend")) return;
  std::string mode = wordIn(FLAGS_mode);
  if (!isGiven("mode")) mode = FLAGS_lend ? "lend" : "dedicated";
  if (mode != "auto" && mode != "dedicated" && mode != "lend") {
    throw UsageError("there is no mode '" + support::printable(FLAGS_mode) +
                     "'; give --mode=auto, dedicated or lend");
  }
  if (isGiven("lend") && FLAGS_lend != (mode == "lend")) {
    throw UsageError("--lend and --mode=" + mode + " disagree; give --mode alone");
  }
  setVariable("WEFT_MODE", mode);
  // A program that was linked with release 0.1.0 knows only this variable.
  if (isGiven("lend")) setVariable("WEFT_LEND", FLAGS_lend ? "1" : "0");
}

void passOnHoldWrites() {
  if (!isGiven("hold_writes")) return;
  const std::string when = wordIn(FLAGS_hold_writes);
  if (when != "auto" && when != "always" && when != "never") {
    throw UsageError("--hold_writes cannot be '" + support::printable(FLAGS_hold_writes) +
                     "'; give auto, always or never");
  }
  setVariable("WEFT_HOLD_WRITES", when);
}

void passOnSettings() {
  passOn("min_cores", FLAGS_min_cores, support::kCpuNumberLimit, "WEFT_MIN_CORES");
  passOn("max_cores", FLAGS_max_cores, support::kCpuNumberLimit, "WEFT_MAX_CORES");
  passOn("priority", FLAGS_priority, arbiter::kPriorities - 1, "WEFT_PRIORITY");
  passOnMode();
  passOnHoldWrites();
  if (isGiven("policy")) {
    try {
      makePolicy(FLAGS_policy);
    } catch (const std::invalid_argument& error) {
      throw UsageError(std::string("--policy: ") + error.what());
    }
    setVariable("WEFT_POLICY", FLAGS_policy);
  }
  if (isGiven("max_cores") && FLAGS_min_cores > FLAGS_max_cores) {
    throw UsageError("--min_cores is above --max_cores; lower the one or raise the other");
  }
}

int run(const Arguments& operands) {
  passOnSettings();
  Executable server(operands);
  server.rename(FLAGS_argv0);
  if (FLAGS_require_arbiter && chosenSocket() == kNoSocket) {
    throw UsageError("--require_arbiter and the socket 'none' disagree; give --socket=PATH");
  }
  prepareLaunch(server.path(), FLAGS_require_arbiter);
  server.exec();
}

}  // namespace

void checkRunFlags() { passOnSettings(); }

Command runCommand() {
  return {.name = "run",
          .summary = "Run a server on the runtime, with cores that follow its load",
          .flags = {"socket", "min_cores", "max_cores", "priority", "policy", "mode", "lend",
                    "hold_writes", "require_arbiter", "argv0"},
          .operands = "SERVER [ARGS...]",
          .run = run};
}

}  // namespace weft::cli
