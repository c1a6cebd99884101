#include "service/drop_in.h"

#include <algorithm>
#include <filesystem>

#include "service/words.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::cli {
namespace {

using Kind = Obstacle::Kind;

// The package's maintainer scripts recognise a drop-in by this line too.
constexpr std::string_view kFirstLine = "# Written by weft enable.\n";
constexpr const char* kFlagsKey = "X-WeftFlags";

std::string nameOf(const std::string& path) { return std::filesystem::path(path).filename(); }

UnitSettings withoutOwnDropIn(std::vector<UnitFile> files) {
  std::erase_if(files, [](const UnitFile& file) { return isWrittenByWeft(file.text); });
  return UnitSettings(files);
}

// systemd applies drop-ins in the order of their names, and of two with the same name only one.
void checkOtherDropIns(const std::vector<UnitFile>& files, Obstacles& obstacles) {
  for (const UnitFile& file : files) {
    const std::string name = nameOf(file.path);
    if (!name.ends_with(".conf") || name < kDropInName || isWrittenByWeft(file.text)) continue;
    const std::string path = support::printable(file.path);
    if (name == kDropInName) {
      obstacles.push_back({Kind::kFatal,
                           path + " has the drop-in's name, but Weft did not write it",
                           "rename that file"});
      continue;
    }
    const UnitSettings later({file});
    for (const auto& [key, value, source] : later.all()) {
      const bool resetsAList = value.empty() && support::hasWord(
                                                    "Delegate SupplementaryGroups ExecPaths "
                                                    "BindPaths BindReadOnlyPaths",
                                                    key);
      if (!resetsAList && !(key == "Slice" && !isWeftSlice(value)) &&
          !support::hasWord("ExecStart SystemCallFilter RestrictAddressFamilies", key)) {
        continue;
      }
      obstacles.push_back(
          {Kind::kFatal,
           std::string(key).append("= in ").append(path).append(" would override the drop-in"),
           std::string("give that file a name that sorts before ") + kDropInName});
      break;
    }
  }
}

void resolveBareName(StartCommand& command, const UnitSettings& settings,
                     const Surroundings& surroundings) {
  if (command.program().find_first_of("/%") != std::string::npos) return;
  std::string folders;
  for (const Assignment& list : settings.inForce("ExecSearchPath")) folders += list.value + ":";
  if (folders.empty()) folders = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  for (const std::string& folder : support::split(folders, ":")) {
    const std::string path = folder + "/" + command.program();
    if (surroundings.isExecutable(path)) return command.resolveTo(path);
  }
}

std::string compose(const ServiceFacts& service, const std::vector<std::string>& flags,
                    const Obstacles& obstacles) {
  std::string text(kFirstLine);
  text += "# Weft replaces and removes this file, so put settings of your own in another one.\n\n";
  // There is no After=, since an arbiter that hangs at its start would hold up the service.
  if (!service.surroundings.socketFolder.empty()) text += "[Unit]\nWants=weft-arbiter.service\n\n";
  text += "[Service]\n";
  if (!isWeftSlice(service.settings.value("Slice"))) text += "Slice=weft.slice\n";
  text += "Delegate=cpuset\nExecStart=\nExecStart=";
  text += service.command.wrapped(service.surroundings.weft, flags) + "\n";
  // Otherwise the journal would file the server's output under "weft".
  if (service.settings.value("SyslogIdentifier").empty()) {
    text += "SyslogIdentifier=" + support::printable(nameOf(service.command.program())) + "\n";
  }
  for (const Obstacle& obstacle : obstacles) {
    if (obstacle.kind != Kind::kLoosened) continue;
    text += "# " + obstacle.text + ".\n" + obstacle.remedy + "\n";
  }
  text += "\n# What this file was made from. systemd ignores these.\n";
  text += std::string(kCopiedKey) + "=" + service.settings.value("ExecStart") + "\n";
  text += std::string(kFlagsKey) + "=";
  for (const std::string& flag : flags) text += quote(flag) + (&flag != &flags.back() ? " " : "");
  return text + "\n";
}

}  // namespace

DropInPlan planDropIn(const std::vector<UnitFile>& files, const std::vector<std::string>& flags,
                      const Surroundings& surroundings) {
  const UnitSettings settings = withoutOwnDropIn(files);
  if (settings.value("ExecStart").empty()) {
    return {.obstacles = {{Kind::kFatal, "ExecStart= is not set, so the service runs no server",
                           "name the service that runs the server"}}};
  }
  StartCommand command(settings.value("ExecStart"));
  resolveBareName(command, settings, surroundings);
  const ServiceFacts service{settings, command, surroundings};
  DropInPlan plan{.obstacles = findObstacles(service)};
  checkOtherDropIns(files, plan.obstacles);
  if (std::ranges::count(plan.obstacles, Kind::kFatal, &Obstacle::kind) == 0) {
    plan.text = compose(service, flags, plan.obstacles);
  }
  return plan;
}

bool isWrittenByWeft(const std::string& text) { return text.starts_with(kFirstLine); }

std::vector<std::string> flagsIn(const std::string& text) {
  return UnitSettings({{.text = text}}).words(kFlagsKey);
}

std::string otherFileThatRunsWeft(const std::vector<UnitFile>& files) {
  const Assignment start = withoutOwnDropIn(files).last("ExecStart");
  return StartCommand(start.value).isWeftRun() ? start.path : "";
}

}  // namespace weft::cli
