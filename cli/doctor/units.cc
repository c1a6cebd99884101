#include "doctor/units.h"

#include <array>

#include "service/drop_in.h"
#include "service/unit_name.h"
#include "support/words.h"

namespace weft::cli {
namespace {

using support::hasWord;

// A file hides those of the same name in later folders.
constexpr std::array kFolders{
    "/etc/systemd/system.control/",   "/run/systemd/system.control/", "/run/systemd/transient/",
    "/etc/systemd/system/",           "/run/systemd/system/",         "/run/systemd/generator/",
    "/usr/local/lib/systemd/system/", "/usr/lib/systemd/system/",     "/lib/systemd/system/"};

void assign(Unit& unit, std::string_view key, const std::string& value) {
  if (key == "Slice") unit.slice = value;
  if (key == "AllowedCPUs") unit.allowedCpus = value;
  if (key != "Delegate") return;
  // Lists of controllers add up.
  if (value.empty() || hasWord("0 no false off", value)) unit.delegatesCpuset = false;
  if (hasWord(value, "cpuset") || hasWord("1 yes true on", value)) unit.delegatesCpuset = true;
}

void apply(Unit& unit, const UnitFile& file) {
  const UnitSettings settings({file});
  const std::string copied = settings.value(kCopiedKey);
  if (!copied.empty()) {
    unit.copiedCommand = copied;
    unit.copiedIn = file.path;
  }
  for (const Assignment& assignment : settings.all()) {
    assign(unit, assignment.key, assignment.value);
    if (assignment.key == "ExecStart" && copied.empty()) unit.command = assignment.value;
  }
}

}  // namespace

std::map<std::string, Unit> readUnits(const Machine& machine) {
  // For each unit, the paths of its files by name. Its main file has no name, so it comes first.
  std::map<std::string, std::map<std::string, std::string>> files;
  for (const std::string folder : kFolders) {
    for (const std::string& name : machine.list(folder)) {
      const std::string path = folder + name;
      if (!name.ends_with(".d")) {
        files[name].try_emplace("", path);
        continue;
      }
      for (const std::string& dropIn : machine.list(path)) {
        if (!dropIn.ends_with(".conf")) continue;
        files[name.substr(0, name.size() - 2)].try_emplace(dropIn, (path + "/").append(dropIn));
      }
    }
  }

  for (auto& [name, paths] : files) {
    const auto parent = files.find(templateOf(name));
    if (parent == files.end() || parent->first == name) continue;
    paths.insert(parent->second.begin(), parent->second.end());
  }

  std::map<std::string, Unit> units;
  for (const auto& [name, paths] : files) {
    Unit& unit = units[name];
    for (const auto& [order, path] : paths) apply(unit, {path, machine.read(path).value_or("")});
  }
  return units;
}

}  // namespace weft::cli
