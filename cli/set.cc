// weft set, weft off and weft on: change a server that is running.

#include <gflags/gflags.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <thread>

#include "socket_choice.h"
#include "subcommands.h"
#include "support/text.h"
#include "view/applications.h"

DECLARE_int32(min_cores);
DECLARE_int32(max_cores);
DECLARE_int32(priority);
DECLARE_string(mode);

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using arbiter::SettingsChange;
using std::to_string;

// How long a server may take to act on a change.
constexpr std::chrono::seconds kPatience = 5s;

std::optional<int> numberIfGiven(const char* flag, int value, int highest) {
  if (!isGiven(flag)) return std::nullopt;
  requireRange(flag, value, 0, highest);
  return value;
}

std::optional<arbiter::Mode> modeIfGiven() {
  if (!isGiven("mode")) return std::nullopt;
  std::string name(support::trim(FLAGS_mode));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto* found = std::ranges::find(arbiter::kModeNames, name);
  if (found == arbiter::kModeNames.end()) {
    throw UsageError("there is no mode '" + support::printable(FLAGS_mode) +
                     "'; give --mode=auto, dedicated or lend");
  }
  return static_cast<arbiter::Mode>(found - arbiter::kModeNames.begin());
}

std::string flagsOf(const arbiter::ServerSettings& settings) {
  std::string flags = "--min_cores=" + to_string(settings.minCores);
  if (settings.maxCores != arbiter::ServerSettings{}.maxCores) {
    flags += " --max_cores=" + to_string(settings.maxCores);
  }
  return flags + " --priority=" + to_string(settings.priority) + " --mode=" + nameOf(settings.mode);
}

std::string titleOf(const Application& application) {
  std::string title = application.whole.name + " (pid " + to_string(application.whole.pid);
  if (application.processes > 1) title += " and " + to_string(application.processes - 1) + " more";
  return title + ")";
}

Application findApplication(const arbiter::Status& status, std::uint64_t group) {
  for (Application& application : applicationsOf(status)) {
    if (application.whole.group == group && application.whole.settings)
      return std::move(application);
  }
  throw std::runtime_error(
      "the change is made, but the arbiter no longer lists the server; check that it still runs");
}

bool hasTakenEffect(const SettingsChange& change, const Application& application) {
  const bool isStillOff =
      change.isOn == true && application.whole.state == arbiter::State::kUnhosted;
  return application.whole.isUpToDate && !isStillOff;
}

// Returns the server as it is when the change has taken effect, or when patience has run out.
Application awaitEffect(const std::string& socket, const SettingsChange& change,
                        std::uint64_t group) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (auto pause = 5ms;; pause = std::min(2 * pause, 200ms)) {
    std::this_thread::sleep_for(pause);
    Application application = findApplication(arbiter::queryStatus(socket, kPatience), group);
    // A core that is on its way would make the report out of date at once.
    const bool awaitsCore = application.whole.shortfall == arbiter::Shortfall::kRelease;
    if ((hasTakenEffect(change, application) && !awaitsCore) ||
        std::chrono::steady_clock::now() >= deadline) {
      return application;
    }
  }
}

int apply(const SettingsChange& change) {
  const std::string socket = chosenSocket();
  if (socket == kNoSocket) {
    throw UsageError(
        "the socket is 'none', and only an arbiter can change a server; give --socket=PATH");
  }
  const Application application =
      awaitEffect(socket, change, arbiter::changeSettings(socket, change));
  const std::string title = titleOf(application);
  if (!application.whole.isUpToDate) {
    throw std::runtime_error(title + " has not acted on the change within " +
                             to_string(kPatience.count()) +
                             " s, though the change stands; check that it is not stopped or stuck");
  }
  const arbiter::ServerSettings settings =
      application.whole.settings.value_or(arbiter::ServerSettings{});
  if (settings.isOn && !hasTakenEffect(change, application)) {
    throw std::runtime_error(title + " is on, but " +
                             describe(application.troubles.at(0), application));
  }
  std::printf("%s is %s, with %s\n", title.c_str(), settings.isOn ? "on" : "off",
              flagsOf(settings).c_str());
  if (!settings.isOn) return 0;
  for (const Trouble& trouble : application.troubles) {
    std::printf("It %s\n", describe(trouble, application).c_str());
  }
  return 0;
}

int set(const Arguments& operands) {
  const SettingsChange change{
      .app = operands[0],
      .minCores = numberIfGiven("min_cores", FLAGS_min_cores, support::kCpuNumberLimit),
      .maxCores = numberIfGiven("max_cores", FLAGS_max_cores, support::kCpuNumberLimit),
      .priority = numberIfGiven("priority", FLAGS_priority, arbiter::kPriorities - 1),
      .mode = modeIfGiven()};
  if (change == SettingsChange{.app = change.app}) {
    throw UsageError("nothing to set; give --min_cores, --max_cores, --priority or --mode");
  }
  return apply(change);
}

}  // namespace

Command setCommand() {
  return {.name = "set",
          .summary = "Change the given settings of a running server, and keep the others",
          .flags = {"socket", "min_cores", "max_cores", "priority", "mode"},
          .flagHelp = {{"min_cores", "cores to hold even when idle"},
                       {"max_cores", "the most cores to ask for"},
                       {"priority", "0, served first, to 7"},
                       {"mode", "auto, dedicated (cores that poll) or lend"}},
          .operands = "APP",
          .runsProgram = false,
          .run = set};
}

Command offCommand() {
  return {
      .name = "off",
      .summary = "Return a running server to its own kernel threads",
      .flags = {"socket"},
      .operands = "APP",
      .runsProgram = false,
      .run = [](const Arguments& operands) { return apply({.app = operands[0], .isOn = false}); }};
}

Command onCommand() {
  return {
      .name = "on",
      .summary = "Put a server that was switched off back on the runtime",
      .flags = {"socket"},
      .operands = "APP",
      .runsProgram = false,
      .run = [](const Arguments& operands) { return apply({.app = operands[0], .isOn = true}); }};
}

}  // namespace weft::cli
