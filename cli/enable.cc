// weft enable: writes the drop-in that starts a systemd service through `weft run`.

#include <gflags/gflags.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "doctor/units.h"
#include "service/drop_in.h"
#include "service/drop_in_file.h"
#include "service/manager.h"
#include "service/unit_name.h"
#include "socket_choice.h"
#include "subcommands.h"
#include "support/text.h"
#include "view/lines.h"
#include "weft/arbiter/client.h"

DEFINE_bool(dry_run, false, "print the obstacles and the drop-in, and change nothing");
DEFINE_bool(refresh, false, "follow a change to the unit, and keep the flags of last time");

namespace weft::cli {
namespace {

using Kind = Obstacle::Kind;
using support::printable;

constexpr std::string_view kSocketFlag = "--socket=";

// The unit's own ExecStart= decides argv[0].
std::vector<std::string> namesOfRunFlags() {
  auto names = runCommand().flags;
  std::erase(names, "argv0");
  return names;
}

Arguments givenRunFlags() {
  checkRunFlags();
  Arguments flags;
  for (const std::string& name : namesOfRunFlags()) {
    if (!isGiven(name.c_str())) continue;
    flags.push_back("--" + name + "=" +
                    gflags::GetCommandLineFlagInfoOrDie(name.c_str()).current_value);
  }
  return flags;
}

// Returns the socket that `flags` name, after adding the system's if they name none. A server with
// a named socket waits for an arbiter that is missing, and does not take cores by itself.
std::string settleSocket(Arguments& flags) {
  for (const std::string& flag : flags) {
    if (!flag.starts_with(kSocketFlag)) continue;
    std::string socket = flag.substr(kSocketFlag.size());
    if (socket == kNoSocket) return "";
    if (socket.starts_with('/')) return socket;
    throw UsageError("a service cannot use the relative path '" + printable(socket) +
                     "'; give --socket a full path");
  }
  flags.insert(flags.begin(), std::string(kSocketFlag) + arbiter::kDefaultSocket);
  return arbiter::kDefaultSocket;
}

void requireEditable(const LoadedService& service) {
  const auto refuse = [&](const std::string& why) {
    throw std::runtime_error(service.name + " " + why);
  };
  if (service.loadState == "not-found") {
    refuse("does not exist; `systemctl list-unit-files --type=service` lists the services");
  }
  if (service.loadState == "masked") refuse("is masked; undo that with `systemctl unmask`");
  if (service.loadState != "loaded") refuse("has an error; `systemctl status` shows it");
  if (service.isTransient) {
    refuse("is transient; give systemd-run `--slice=weft.slice -p Delegate=cpuset weft run --`");
  }
  if (service.name == "weft-arbiter.service" || service.name == "weft-metrics.service") {
    refuse("is a part of Weft; name the service that runs your server");
  }
}

// A template's drop-in applies to every instance, and would replace a command of its own.
void checkInstances(const std::string& name, DropInPlan& plan) {
  const auto units = readUnits(Machine{});
  if (!units.contains(name)) return;
  for (const auto& [instance, unit] : units) {
    if (templateOf(instance) != name || unit.command == units.at(name).command ||
        DropInFile(instance).read()) {
      continue;
    }
    plan.obstacles.push_back({Kind::kFatal,
                              "ExecStart= of " + printable(instance) + " is not the template's",
                              "enable that instance first, or each instance by itself"});
    plan.text.clear();
  }
}

void report(const std::string& name, const Obstacles& obstacles) {
  constexpr std::array kLabels{"open  ", "WARN  ", "FAIL  "};
  Lines lines;
  if (obstacles.empty()) lines.push_back({"Nothing in " + name + " stands in the way."});
  for (const Obstacle& obstacle : obstacles) {
    const std::string label = kLabels.at(static_cast<std::size_t>(obstacle.kind));
    const char* lead = obstacle.kind == Kind::kLoosened ? "The drop-in adds " : "Remedy: ";
    addWrapped(lines, {label + obstacle.text}, outputWidth(), label.size());
    addWrapped(lines, {std::string(label.size(), ' ') + lead + obstacle.remedy}, outputWidth(),
               label.size());
  }
  std::fputs(join(lines).c_str(), stdout);
  std::fflush(stdout);
}

// Puts the earlier state back if systemd rejects the result, so that the service can still start.
void install(const ServiceManager& manager, const std::string& name, const std::string& text) {
  const DropInFile file(name);
  const auto earlier = file.read();
  file.write(text);
  manager.reload();
  if (manager.load(name).loadState == "loaded") return;
  if (earlier) {
    file.write(*earlier);
  } else {
    file.remove();
  }
  manager.reload();
  throw std::runtime_error("systemd rejected the drop-in, so it was taken back; `journalctl -u " +
                           forShell(name) + "` has the cause");
}

int run(const Arguments& operands) {
  const std::string given = serviceName(operands[0]);
  Arguments flags = givenRunFlags();
  const bool hasFlags = !flags.empty();
  if (FLAGS_refresh && hasFlags) {
    throw UsageError("--refresh keeps the flags of last time; leave it out to give new ones");
  }
  std::string socket = settleSocket(flags);
  if (::geteuid() != 0 && !FLAGS_dry_run) {
    throw std::runtime_error("only root can change a service; use sudo, or give --dry_run");
  }

  const ServiceManager manager;
  LoadedService service = manager.load(given);
  if (service.isOutdated && !FLAGS_dry_run) {
    manager.reload();
    service = manager.load(given);
  }
  requireEditable(service);
  const std::string& name = service.name;
  const DropInFile file(name);
  const auto earlier = file.read();
  if (FLAGS_refresh) {
    if (!earlier) throw std::runtime_error(name + " is not enabled; leave out --refresh");
    flags = flagsIn(*earlier);
    socket = settleSocket(flags);
  }
  if (const std::string other = otherFileThatRunsWeft(service.files); !other.empty()) {
    const std::string fact = printable(other) + " already runs " + name + " on Weft";
    if (hasFlags) throw std::runtime_error(fact + "; remove that file first to give other flags");
    std::printf("%s.\n", fact.c_str());
    return 0;
  }

  DropInPlan plan = planDropIn(service.files, flags, probeSurroundings(socket));
  if (isTemplate(name)) checkInstances(name, plan);
  // The package refreshes every drop-in whenever a unit is installed, so say nothing needless.
  if (FLAGS_refresh && plan.text == earlier) return 0;
  report(name, plan.obstacles);
  if (plan.text.empty()) {
    throw std::runtime_error(name +
                             " cannot be hosted, so nothing was changed; apply the remedies" +
                             (earlier ? ", or run `weft disable " + name + "`" : " above"));
  }
  if (FLAGS_dry_run) {
    std::printf("\n# %s\n%s", file.path().c_str(), plan.text.c_str());
    return 0;
  }
  if (plan.text == earlier) {
    std::printf("%s is up to date.\n", file.path().c_str());
  } else {
    install(manager, name, plan.text);
    std::printf("Wrote %s.\n", file.path().c_str());
  }
  std::printf(
      "It applies from the service's next start. A restart empties a cache, so choose "
      "the moment:\n  systemctl restart %s\n",
      forShell(name).c_str());
  return 0;
}

}  // namespace

Command enableCommand() {
  auto flags = namesOfRunFlags();
  flags.insert(flags.end(), {"dry_run", "refresh"});
  return {.name = "enable",
          .summary = "Make a systemd service start through weft run, with these flags",
          .flags = flags,
          .operands = "UNIT",
          .runsProgram = false,
          .run = run};
}

}  // namespace weft::cli
