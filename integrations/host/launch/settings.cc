#include "host/launch/settings.h"

#include <strings.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <random>
#include <stdexcept>

#include "host/launch/filter_probe.h"
#include "host/launch/own_cpus.h"
#include "hosting/hosting.h"
#include "support/text.h"
#include "weft/arbiter/client.h"

namespace weft::host {
namespace {

static_assert(static_cast<int>(Mode::kLend) == static_cast<int>(arbiter::Mode::kLending) &&
              static_cast<int>(Mode::kAuto) == static_cast<int>(arbiter::Mode::kAuto));

std::string valueOf(const char* variable) {
  const char* text = ::secure_getenv(variable);
  return text != nullptr ? text : "";
}

bool isSet(const char* variable) { return !support::trim(valueOf(variable)).empty(); }

Config configFromEnvironment() {
  Config config = Config::fromEnvironment();
  hosting::validate(config);
  if (!isSet("WEFT_MODE") && !isSet("WEFT_LEND")) config.mode = Mode::kAuto;
  if (config.mode == Mode::kDedicated && config.lend) config.mode = Mode::kLend;
  config.lend = false;
  config.policy = nullptr;
  return config;
}

HoldWrites holdWritesFromEnvironment() {
  const std::string text = valueOf("WEFT_HOLD_WRITES");
  const std::string word(support::trim(text));
  if (word.empty() || ::strcasecmp(word.c_str(), "auto") == 0) return HoldWrites::kAuto;
  if (::strcasecmp(word.c_str(), "always") == 0) return HoldWrites::kAlways;
  if (::strcasecmp(word.c_str(), "never") == 0) return HoldWrites::kNever;
  throw std::invalid_argument("WEFT_HOLD_WRITES is \"" + support::printable(text) +
                              "\"; set it to auto, always or never, or unset it");
}

void say(const std::string& text) {
  const std::string line = "weft: " + text + "\n";
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace

Settings Settings::fromEnvironment() {
  Settings result{
      .policy = std::string(support::trim(valueOf("WEFT_POLICY"))),
      .keeper = Keeper::inherit(valueOf(kKeeperVariable)),
      .commandPid = support::parseNumber<pid_t>(valueOf(kCommandPidVariable)).value_or(0),
      .hasNewFilter = isSet(kFiltersVariable) && valueOf(kFiltersVariable) != countFilters(),
      .warningGiven = valueOf(kWarningVariable),
      .statusFile = valueOf("WEFT_HOST_STATUS_FILE"),
      .containerFolder = host::containerFolder(),
      .cpus = cpusWithoutArbiter(valueOf(kCpusVariable))};
  try {
    result.holdWrites = holdWritesFromEnvironment();
    result.config = configFromEnvironment();
  } catch (const std::invalid_argument& error) {
    result.error = error.what();
    result.config.socket = valueOf("WEFT_SOCKET");
  }
  // With a socket that is named, the server waits for the arbiter instead of taking cores itself.
  if (result.isInContainer() && result.config.socket.empty()) {
    result.config.socket = result.containerFolder + "arbiter.sock";
  }
  const auto id = support::parseNumber<std::uint64_t>(valueOf(kGroupVariable));
  result.group = {.id = id ? *id : newGroupId(),
                  .settings = {.minCores = result.config.minCores,
                               .maxCores = result.config.maxCores,
                               .priority = result.config.priority,
                               .mode = static_cast<arbiter::Mode>(result.config.mode)}};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("WEFT_")) result.variables.emplace_back(*entry);
  }
  return result;
}

std::string Settings::socket() const {
  return config.socket.empty() ? arbiter::kDefaultSocket : config.socket;
}

support::FileDescriptor Settings::connect() const {
  if (auto connection = keeper.connect()) return connection;
  if (isInContainer() && ::access(containerFolder.c_str(), F_OK) != 0 && errno == ENOENT &&
      socket().starts_with(containerFolder)) {
    throw ArbiterMissing("it has changed its root folder, and so lost " +
                         support::printable(containerFolder) +
                         "; do without chroot, or mount that folder inside the new root too");
  }
  return connectDirectly(socket());
}

void Settings::noteUnhosted(const std::string& reason) const noexcept try {
  if (!wantsNoArbiter()) arbiter::noteUnhosted(connect().get(), group, reason);
} catch (const std::exception&) {
  // There is nobody to tell.
}

const Settings& settings() {
  // It is never destroyed, because threads outlive static destructors.
  static const auto* const instance = new Settings(Settings::fromEnvironment());
  return *instance;
}

[[gnu::weak]] std::string containerFolder() { return {}; }

std::uint64_t newGroupId() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

void sayUnhosted(const std::string& reason) {
  say("the server runs on its own kernel threads: " + reason);
}

void sayHosted() { say("the server runs on the runtime now"); }

}  // namespace weft::host
