#include "assembly/settings.h"

#include <strings.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "cores/embedded_allocator.h"
#include "support/text.h"
#include "weft/arbiter/client.h"
#include "weft/policies.h"

namespace weft {
namespace {

// Leaves `value` alone if the variable is unset or empty.
template <typename Number>
void readNumber(const char* name, Number& value) {
  const char* text = ::secure_getenv(name);
  if (text == nullptr || *text == '\0') return;
  const auto number = support::parseNumber<Number>(support::trim(text));
  if (!number) {
    throw std::invalid_argument(std::string(name) + " is \"" + support::printable(text) +
                                "\"; set it to a whole number in its range, or unset it");
  }
  value = *number;
}

template <typename Number>
void requireRange(const char* setting, Number value, Number least, Number most) {
  if (value >= least && value <= most) return;
  throw std::invalid_argument(std::string(setting) + " is " + std::to_string(value) +
                              "; it must be from " + std::to_string(least) + " to " +
                              std::to_string(most));
}

void readSwitch(const char* name, bool& value) {
  int number = value ? 1 : 0;
  readNumber(name, number);
  requireRange(name, number, 0, 1);
  value = number == 1;
}

void readMode(Config& config) {
  const char* text = ::secure_getenv("WEFT_MODE");
  const std::string name(support::trim(text != nullptr ? text : ""));
  if (name.empty()) return;
  for (const auto& [known, mode] :
       {std::pair{"dedicated", Mode::kDedicated}, std::pair{"lend", Mode::kLend},
        std::pair{"auto", Mode::kAuto}}) {
    if (::strcasecmp(name.c_str(), known) != 0) continue;
    config.mode = mode;
    config.lend = false;
    return;
  }
  throw std::invalid_argument("WEFT_MODE is \"" + support::printable(text) +
                              "\"; set it to auto, dedicated or lend, or unset it");
}

}  // namespace

Config Config::fromEnvironment() {
  Config config;
  if (const char* socket = ::secure_getenv("WEFT_SOCKET")) config.socket = socket;
  readNumber("WEFT_MIN_CORES", config.minCores);
  readNumber("WEFT_MAX_CORES", config.maxCores);
  readNumber("WEFT_PRIORITY", config.priority);
  readNumber("WEFT_STACK_SIZE", config.stackSize);
  readNumber("WEFT_MAX_BLOCKING_CALLS", config.maxBlockingCalls);
  if (const char* trace = ::secure_getenv("WEFT_TRACE")) config.trace = trace;
  readNumber("WEFT_TRACE_MAX_MB", config.traceMaxMegabytes);
  readSwitch("WEFT_LEND", config.lend);
  readMode(config);
  readSwitch("WEFT_IO_URING", config.ioUring);
  if (const char* policy = ::secure_getenv("WEFT_POLICY"); policy != nullptr && *policy != '\0') {
    try {
      config.policy = makePolicy(support::trim(policy));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(std::string("WEFT_POLICY: ") + error.what());
    }
  }
  auto milliseconds = config.stallThreshold.count();
  readNumber("WEFT_STALL_THRESHOLD_MS", milliseconds);
  config.stallThreshold = std::chrono::milliseconds(milliseconds);
  return config;
}

namespace detail {

void validate(const Config& config) {
  constexpr int kMost = std::numeric_limits<int>::max();
  requireRange("maxCores (WEFT_MAX_CORES)", config.maxCores, 0, kMost);
  requireRange("minCores (WEFT_MIN_CORES)", config.minCores, 0, config.maxCores);
  requireRange("priority (WEFT_PRIORITY)", config.priority, 0, arbiter::kPriorities - 1);
  requireRange<std::size_t>("stackSize (WEFT_STACK_SIZE)", config.stackSize, 16 << 10, 1 << 30);
  requireRange("maxBlockingCalls (WEFT_MAX_BLOCKING_CALLS)", config.maxBlockingCalls, 1, kMost);
  requireRange("traceMaxMegabytes (WEFT_TRACE_MAX_MB)", config.traceMaxMegabytes, 1, 1 << 20);
  if (config.mode > Mode::kAuto) {
    throw std::invalid_argument("Config::mode is not one of the values of weft::Mode");
  }
  requireRange<long>("stallThreshold (WEFT_STALL_THRESHOLD_MS)", config.stallThreshold.count(), 0,
                     kMost);
}

std::shared_ptr<arbiter::CoreSource> openCoreSource(const Config& config, int connection) {
  if (config.coreSource) return config.coreSource;
  if (config.socket.empty()) {
    try {
      if (::access(arbiter::kDefaultSocket, F_OK) == 0) {
        return arbiter::connect({.connection = connection});
      }
    } catch (const std::runtime_error& error) {
      // Nobody asked for this arbiter, so its refusal must not stop the program.
      std::fprintf(stderr, "weft: running without exclusive cores: %s\n", error.what());
    }
  } else if (config.socket != "none") {
    return arbiter::connect({.socket = config.socket, .connection = connection});
  }
  return std::make_shared<EmbeddedAllocator>(usableCpus());
}

}  // namespace detail
}  // namespace weft
