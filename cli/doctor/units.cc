#include "doctor/units.h"

#include <array>

#include "support/text.h"
#include "support/words.h"

namespace weft::cli {
namespace {

using support::hasWord;
using support::split;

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

  std::map<std::string, Unit> units;
  for (const auto& [name, paths] : files) {
    Unit& unit = units[name];
    for (const auto& [order, path] : paths) {
      for (const std::string& line : split(machine.read(path).value_or(""), "\n")) {
        const std::size_t equals = line.find('=');
        if (equals == std::string::npos) continue;
        const std::string_view text = line;
        assign(unit, support::trim(text.substr(0, equals)),
               std::string(support::trim(text.substr(equals + 1))));
      }
    }
  }
  return units;
}

}  // namespace weft::cli
