#include "service/obstacles.h"

#include <algorithm>

#include "support/text.h"
#include "support/words.h"

namespace weft::cli {
namespace {

using Kind = Obstacle::Kind;
using support::printable;

std::string shown(const UnitSettings& settings, std::string_view key) {
  return std::string(key) + "=" + printable(settings.value(key));
}

bool startsAsRoot(const ServiceFacts& service) {
  const std::string user = service.settings.value("User");
  if (service.command.ignoresUser() || user == "root" || user == "0") return true;
  return user.empty() && !service.settings.isOn("DynamicUser");
}

void checkType(const UnitSettings& settings, Obstacles& obstacles) {
  const std::string type = settings.value("Type");
  if (type == "oneshot") {
    obstacles.push_back({Kind::kFatal, "Type=oneshot runs commands to their end, and no server",
                         "name the service that runs the server"});
  }
  // systemd guesses the main process only if it finds exactly one orphan, in the unit's own cgroup.
  // Without a main process it does not wait for the arbiter's threaded cgroups to empty either.
  if (type == "forking" && settings.value("PIDFile").empty()) {
    obstacles.push_back({Kind::kFatal,
                         "Type=forking without PIDFile= would leave systemd without a main "
                         "process, so a stop would kill the server at once",
                         "set PIDFile=, or keep the server in the foreground with Type=exec"});
  }
}

void checkProgram(const ServiceFacts& service, Obstacles& obstacles) {
  if (const std::string cause = service.command.whyNotWrappable(); !cause.empty()) {
    obstacles.push_back({Kind::kFatal, "ExecStart= cannot be put behind `weft run`: " + cause,
                         "move the command into a script, and start that"});
    return;
  }
  // Only systemd knows what a specifier stands for. `weft run` checks such a program at its start.
  const std::string& path = service.command.program();
  if (path.find('%') != std::string::npos) return;
  if (!path.starts_with('/')) {
    obstacles.push_back({Kind::kFatal, "ExecStart= names " + printable(path) + ", which is missing",
                         "install it, or give its full path"});
    return;
  }
  Launch launch{.path = path};
  if (!startsAsRoot(service)) {
    launch.user = service.settings.value("User");
    if (launch.user.empty()) launch.user = "nobody";
    launch.group = service.settings.value("Group");
  }
  launch.noNewPrivileges = !service.command.has('+') && (service.settings.isOn("NoNewPrivileges") ||
                                                         service.settings.isOn("DynamicUser"));
  const std::string obstacle = service.surroundings.obstacleToPreloading(launch);
  if (obstacle.empty()) return;
  const std::size_t cut = obstacle.find("; ");
  obstacles.push_back(
      {Kind::kFatal,
       "ExecStart= runs " + printable(path) +
           ", which cannot be hosted: " + obstacle.substr(0, cut),
       cut != std::string::npos ? obstacle.substr(cut + 2) : "leave this service as it is"});
}

void checkUser(const ServiceFacts& service, Obstacles& obstacles) {
  if (startsAsRoot(service) || service.surroundings.socketFolder.empty()) return;
  const UnitSettings& settings = service.settings;
  if (settings.value("Group") == "weft" ||
      std::ranges::count(settings.words("SupplementaryGroups"), "weft") > 0) {
    return;
  }
  const std::string user = shown(settings, settings.value("User").empty() ? "DynamicUser" : "User");
  if (service.surroundings.hasGroup) {
    obstacles.push_back({Kind::kLoosened, user + " needs the group weft to ask for cores",
                         "SupplementaryGroups=weft"});
  } else {
    obstacles.push_back({Kind::kFatal, user + " needs the group weft, which does not exist",
                         "run `groupadd --system weft`, and reload the arbiter"});
  }
}

void checkFilters(const ServiceFacts& service, Obstacles& obstacles) {
  const UnitSettings& settings = service.settings;
  if (!service.surroundings.socketFolder.empty() &&
      !listsAllow(settings, "RestrictAddressFamilies", {"AF_UNIX", "AF_LOCAL"})) {
    obstacles.push_back({Kind::kLoosened,
                         "RestrictAddressFamilies= forbids a connection to the arbiter",
                         "RestrictAddressFamilies=AF_UNIX"});
  }
  if (settings.value("SystemCallFilter").empty()) return;
  std::string calls;
  for (const std::string& call : forbiddenCalls(settings, service.surroundings.syscallSets())) {
    calls.append(calls.empty() ? "" : " ").append(call);
  }
  if (calls.empty()) return;
  obstacles.push_back({Kind::kLoosened, "SystemCallFilter= forbids system calls that Weft makes",
                       "SystemCallFilter=" + calls});
}

void checkCpus(const UnitSettings& settings, Obstacles& obstacles) {
  if (!settings.value("AllowedCPUs").empty()) {
    obstacles.push_back({Kind::kFatal,
                         shown(settings, "AllowedCPUs") + " makes the arbiter refuse the service",
                         "remove it, and limit the service with --max_cores"});
  }
  if (!settings.value("CPUAffinity").empty()) {
    obstacles.push_back({Kind::kWarning,
                         shown(settings, "CPUAffinity") +
                             " gets it no cores unless it names all that can be granted",
                         "remove it, and limit the service with --max_cores"});
  }
  if (!settings.value("CPUQuota").empty()) {
    obstacles.push_back({Kind::kWarning,
                         shown(settings, "CPUQuota") + " rules out real-time priority",
                         "remove it, and limit the service with --max_cores"});
  }
  const std::string runTime = settings.value("LimitRTTIME");
  if (!runTime.empty() && !runTime.starts_with("infinity")) {
    obstacles.push_back({Kind::kWarning,
                         shown(settings, "LimitRTTIME") + " rules out real-time priority",
                         "set LimitRTTIME=infinity"});
  }
  const std::string slice = settings.value("Slice");
  if (!slice.empty() && slice != "system.slice" && !isWeftSlice(slice)) {
    obstacles.push_back({Kind::kWarning,
                         shown(settings, "Slice") +
                             " gives way to weft.slice, so that slice's limits stop applying",
                         "to keep them, put them in a slice named weft-NAME.slice, and use that"});
  }
}

void checkTasks(const ServiceFacts& service, Obstacles& obstacles) {
  // Each hosted process has a kernel thread for each core that it may get, and a few more.
  constexpr int kOtherThreads = 6;
  const int added = service.surroundings.cpus + kOtherThreads;
  for (const char* key : {"TasksMax", "LimitNPROC"}) {
    const std::string value = service.settings.value(key);
    const auto limit = support::parseNumber<int>(value.substr(0, value.find(':')));
    // A limit that is far above what Weft adds is a guard against runaways, and not a tight fit.
    if (!limit || *limit >= 4 * added) continue;
    obstacles.push_back({Kind::kWarning,
                         shown(service.settings, key) + " may be too low: Weft adds up to " +
                             std::to_string(added) + " threads to each process that it hosts",
                         "raise it by that much"});
  }
}

}  // namespace

Obstacles findObstacles(const ServiceFacts& service) {
  Obstacles obstacles;
  checkType(service.settings, obstacles);
  checkProgram(service, obstacles);
  checkUser(service, obstacles);
  checkFileSystem(service, obstacles);
  // The prefix "+" exempts the command from the filters.
  if (!service.command.has('+')) checkFilters(service, obstacles);
  checkCpus(service.settings, obstacles);
  checkTasks(service, obstacles);
  return obstacles;
}

bool isWeftSlice(const std::string& slice) {
  return slice == "weft.slice" || slice.starts_with("weft-");
}

}  // namespace weft::cli
