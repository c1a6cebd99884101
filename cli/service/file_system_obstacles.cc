#include <algorithm>

#include "service/obstacles.h"
#include "service/words.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::cli {
namespace {

using Kind = Obstacle::Kind;
using Paths = std::vector<std::string>;
using support::printable;

bool isWithin(const std::string& path, const std::string& folder) {
  return (path + "/").starts_with(folder.ends_with('/') ? folder : folder + "/");
}

// The paths inside the sandbox that the settings named in `keys` apply to.
Paths pathsOf(const ServiceFacts& service, std::string_view keys) {
  Paths paths;
  for (const std::string& key : support::split(keys)) {
    for (std::string word : service.settings.words(key)) {
      if (key.starts_with("Bind") || key == "TemporaryFileSystem") {
        // These are written as SOURCE[:DESTINATION[:OPTIONS]] and PATH[:OPTIONS].
        const auto parts = support::split(word, ":");
        if (parts.empty()) continue;
        word = parts[key.starts_with("Bind") && parts.size() > 1 ? 1 : 0];
      }
      word.erase(0, word.find_first_not_of("-+"));
      if (word.starts_with("%t")) word.replace(0, 2, "/run");
      if (word.starts_with('/')) paths.push_back(service.surroundings.resolve(word));
    }
  }
  return paths;
}

// The longest of `folders` that contains `path`, or empty.
std::string innermost(const Paths& folders, const std::string& path) {
  std::string found;
  for (const std::string& folder : folders) {
    if (isWithin(path, folder) && folder.size() > found.size()) found = folder;
  }
  return found;
}

// Those of `paths` that one of `rules` covers, with none of `exceptions` nested inside that rule.
Paths covered(const Paths& paths, const Paths& rules, const Paths& exceptions = {}) {
  Paths found;
  std::ranges::copy_if(paths, std::back_inserter(found), [&](const std::string& path) {
    return innermost(rules, path).size() > innermost(exceptions, path).size();
  });
  return found;
}

std::string describe(const Paths& paths) {
  const std::string first = printable(paths.at(0));
  return paths.size() == 1 ? first : first + " and " + std::to_string(paths.size() - 1) + " more";
}

std::string written(const Paths& paths, const std::string& prefix = "") {
  std::string text;
  for (const std::string& path : paths) {
    text.append(text.empty() ? "" : " ").append(quoteWithoutSpecifiers(prefix + path));
  }
  return text;
}

Paths codeOfWeft(const Surroundings& surroundings) {
  Paths paths{surroundings.weft};
  paths.insert(paths.end(), surroundings.libraries.begin(), surroundings.libraries.end());
  return paths;
}

// Nothing can be mounted inside an inaccessible path, so a drop-in cannot make an exception.
void checkInaccessible(const ServiceFacts& service, Obstacles& obstacles) {
  Paths needed = codeOfWeft(service.surroundings);
  needed.emplace_back("/proc/self");
  if (!service.surroundings.socketFolder.empty()) {
    needed.push_back(service.surroundings.socketFolder);
  }
  const Paths hidden =
      covered(needed, pathsOf(service, "InaccessiblePaths InaccessibleDirectories"));
  if (!hidden.empty()) {
    obstacles.push_back({Kind::kFatal, "InaccessiblePaths= hides " + describe(hidden),
                         "take that path out, or hide it with TemporaryFileSystem= instead"});
  }
  const Paths atHome = covered(needed, {"/home", "/root", "/run/user"});
  if (service.settings.isOn("ProtectHome") && !atHome.empty()) {
    obstacles.push_back({Kind::kFatal, "ProtectHome= hides " + describe(atHome),
                         "install Weft outside the home folders, or set ProtectHome=tmpfs"});
  }
}

// Whether other programs keep their files in this folder on any machine.
bool isSharedFolder(const std::string& folder) {
  const std::string parent = folder.substr(0, folder.rfind('/'));
  // An empty parent stands for the root.
  return std::ranges::count(Paths{"", "/var", "/home", "/run/user"}, parent) > 0 ||
         std::ranges::count(Paths{"/run/lock", "/run/user", "/dev/shm"}, folder) > 0;
}

void checkEmptied(const ServiceFacts& service, Obstacles& obstacles) {
  const UnitSettings& settings = service.settings;
  const Paths bound = pathsOf(service, "BindPaths BindReadOnlyPaths");
  const auto check = [&](const std::string& key, const Paths& folders) {
    const Paths code = covered(codeOfWeft(service.surroundings), folders, bound);
    if (!code.empty()) {
      obstacles.push_back({Kind::kLoosened, key + "= hides " + describe(code),
                           "BindReadOnlyPaths=" + written(code)});
    }
    const std::string& folder = service.surroundings.socketFolder;
    if (folder.empty() || covered({folder}, folders, bound).empty()) return;
    // A restart of the arbiter replaces the socket, so only its whole folder can be mounted.
    if (isSharedFolder(folder) || std::ranges::count(folders, folder) > 0) {
      obstacles.push_back(
          {Kind::kFatal,
           key + "= hides the arbiter's socket, and mounting its folder would show all of " +
               printable(folder),
           "give the socket a folder of its own, such as /run/weft, that the setting does not "
           "name"});
      return;
    }
    // With "-", the service starts even if the arbiter has never made that folder.
    obstacles.push_back({Kind::kLoosened, key + "= hides the arbiter's socket",
                         "BindReadOnlyPaths=" + written({folder}, "-")});
  };
  check("TemporaryFileSystem", pathsOf(service, "TemporaryFileSystem"));
  if (settings.value("ProtectHome") == "tmpfs")
    check("ProtectHome", {"/home", "/root", "/run/user"});
  if (settings.isOn("PrivateTmp") || settings.isOn("DynamicUser")) {
    check("PrivateTmp", {"/tmp", "/var/tmp"});
  }
}

void checkExecution(const ServiceFacts& service, Obstacles& obstacles) {
  const Paths forbidden = covered(codeOfWeft(service.surroundings), pathsOf(service, "NoExecPaths"),
                                  pathsOf(service, "ExecPaths"));
  if (forbidden.empty()) return;
  obstacles.push_back({Kind::kLoosened, "NoExecPaths= forbids running " + describe(forbidden),
                       "ExecPaths=" + written(forbidden)});
}

}  // namespace

void checkFileSystem(const ServiceFacts& service, Obstacles& obstacles) {
  for (const std::string key : {"RootDirectory", "RootImage"}) {
    if (service.settings.value(key).empty()) continue;
    // Weft's files could be mounted there, but they need this machine's C library.
    obstacles.push_back({Kind::kFatal, key + "= gives the service a file system without Weft",
                         "install Weft in it, mount /run/weft there with BindReadOnlyPaths=, and "
                         "write the drop-in yourself"});
    return;
  }
  checkEmptied(service, obstacles);
  // The prefix "+" exempts the command from the rules for paths, but not from what is mounted.
  if (service.command.has('+')) return;
  checkInaccessible(service, obstacles);
  checkExecution(service, obstacles);
}

}  // namespace weft::cli
