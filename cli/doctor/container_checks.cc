#include <algorithm>
#include <map>
#include <set>

#include "doctor/findings.h"
#include "host/profiles/hostable.h"
#include "support/text.h"
#include "support/words.h"
#include "view/lines.h"

namespace weft::cli {
namespace {

using support::printable;
using support::split;

// A container preloads the first, which loads the second wherever that is possible.
constexpr std::string_view kPreloaded = "/libweft-preload.so";
constexpr std::string_view kHostLibrary = "/libweft-container.so";
constexpr std::string_view kMountPoint = "/run/weft";

// The processes of one mount namespace that Weft's library was meant for.
struct Container {
  std::set<pid_t> processes;
  std::set<pid_t> parents;
};

bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

std::string folderOf(pid_t pid) { return "/proc/" + std::to_string(pid); }

// The word after `key` on the first line that starts with it.
std::string valueOf(const std::string& text, std::string_view key) {
  for (const std::string& line : split(text, "\n")) {
    const auto words = split(line, " \t=\"'");
    if (words.size() >= 2 && words[0] == key) return words[1];
  }
  return "";
}

std::optional<std::string> preloadOf(const Machine& machine, pid_t pid) {
  constexpr std::string_view kStart = "LD_PRELOAD=";
  const std::string environment = machine.read(folderOf(pid) + "/environ").value_or("");
  for (const std::string& entry : split(environment, std::string_view("\0", 1))) {
    if (entry.starts_with(kStart)) return entry.substr(kStart.size());
  }
  return std::nullopt;
}

std::map<std::string, Container> findContainers(const Machine& machine) {
  std::map<std::string, Container> containers;
  const std::string library = std::string("/root").append(kMountPoint).append(kPreloaded);
  for (const std::string& name : machine.list("/proc")) {
    const auto pid = support::parseNumber<pid_t>(name);
    // The environment is not enough, since nginx and Redis write their titles over it.
    if (!pid || !(machine.has(folderOf(*pid) + library) ||
                  contains(preloadOf(machine, *pid).value_or(""), kPreloaded))) {
      continue;
    }
    // This starts with the ID of a mount, which no other namespace has.
    const std::string mounts = machine.read(folderOf(*pid) + "/mountinfo").value_or("");
    Container& container = containers[mounts.substr(0, mounts.find(' '))];
    container.processes.insert(*pid);
    const std::string status = machine.read(folderOf(*pid) + "/status").value_or("");
    container.parents.insert(support::parseNumber<pid_t>(valueOf(status, "PPid:")).value_or(0));
  }
  return containers;
}

// The fields "id parent device root path options ..." of the allocation's mount, or none.
std::vector<std::string> mountOfAllocation(const Machine& machine, pid_t pid) {
  for (const auto& line : split(machine.read(folderOf(pid) + "/mountinfo").value_or(""), "\n")) {
    auto fields = split(line);
    if (fields.size() > 5 && fields[4] == kMountPoint) return fields;
  }
  return {};
}

// A process that has not loaded the library is unknown to the arbiter, so its pod is looked up in
// the file of the allocation that it has mounted.
arbiter::PodLabels podOf(const Machine& machine, pid_t pid) {
  const auto mount = mountOfAllocation(machine, pid);
  if (mount.empty()) return {};
  const std::string name = mount[3].substr(mount[3].rfind('/') + 1);
  const auto file = machine.read("/var/lib/weft/allocations/" + name + ".toml").value_or("");
  return {printable(valueOf(file, "namespace")), printable(valueOf(file, "pod")),
          printable(valueOf(file, "container"))};
}

// "cause; remedy", or empty if the process has the library or has ended.
std::string whyNotLoaded(const Machine& machine, pid_t pid) {
  const std::string maps = machine.read(folderOf(pid) + "/maps").value_or("");
  if (maps.empty() || contains(maps, kHostLibrary)) return "";
  if (const auto mount = mountOfAllocation(machine, pid);
      !mount.empty() && contains(mount[5], "noexec")) {
    return "the library's folder is mounted noexec; mount the node's /var/lib/weft without that";
  }
  if (contains(maps, "/ld-musl-")) {
    return "its image has musl, as Alpine's do; use an image with glibc, such as one built on "
           "Debian";
  }
  if (contains(maps, kPreloaded)) {
    return "its image's glibc is older than 2.28; use an image built on Debian 10, RHEL 8 or later";
  }
  std::string obstacle = host::obstacleToHosting(machine.root + folderOf(pid) + "/exe");
  if (!obstacle.empty()) return obstacle;
  const std::string library = std::string(kMountPoint).append(kPreloaded);
  if (const auto preload = preloadOf(machine, pid); preload && !contains(*preload, kPreloaded)) {
    return "it has an LD_PRELOAD of its own; put " + library + " first in that list";
  }
  return "it was started without LD_PRELOAD or the folder that holds the library, or it gained "
         "privileges as it started; see that LD_PRELOAD=" +
         library + " reaches it, and that its program is not set-uid and has no file capabilities";
}

void checkLibraries(const Machine& machine, Findings& findings) {
  const auto containers = findContainers(machine);
  if (containers.empty()) return;
  std::set<pid_t> known;
  if (const auto& status = machine.arbiter.status) {
    for (const arbiter::AppStatus& app : status->apps) known.insert(app.pid);
  }

  Topic topic(findings, "images");
  for (const auto& [key, container] : containers) {
    // If the server has reached the arbiter, it does not matter that a probe is statically linked.
    if (std::ranges::any_of(container.processes, [&](pid_t pid) { return known.contains(pid); })) {
      continue;
    }
    for (const pid_t pid : container.processes) {
      // Nor does it matter for a process that only starts others, such as tini.
      const std::string reason = container.parents.contains(pid) ? "" : whyNotLoaded(machine, pid);
      if (reason.empty()) continue;
      const std::size_t cut = reason.find("; ");
      const std::string name = printable(machine.read(folderOf(pid) + "/comm").value_or(""));
      topic.warn(describeProcess(name, pid, podOf(machine, pid)) +
                     " has not loaded Weft's library and gets no cores: " + reason.substr(0, cut),
                 cut != std::string::npos ? reason.substr(cut + 2) : "use another image");
      break;
    }
  }
  topic.otherwise("the library loads in " + countOf(containers.size(), "container"));
}

// The OCI runtimes that have containers at present, each as a path or as a name to search for.
std::set<std::string> runtimesInUse(const Machine& machine) {
  const auto folders = [&](const std::string& path) {
    return machine.list(path, support::Entries::kFolders);
  };
  std::set<std::string> runtimes;
  const std::string tasks = machine.node() + "/run/containerd/io.containerd.runtime.v2.task/";
  for (const std::string& space : folders(tasks)) {
    const std::string folder = tasks + space + "/";
    for (const std::string& task : folders(folder)) {
      const auto runtime = machine.read(folder + task + "/runtime");
      if (runtime) runtimes.insert(runtime->empty() ? "runc" : *runtime);
    }
  }
  // Where runc keeps its state under podman and CRI-O.
  if (!folders(machine.node() + "/run/runc").empty()) runtimes.insert("runc");
  return runtimes;
}

std::vector<std::string> placesOf(const std::string& program) {
  if (program.starts_with('/')) return {program};
  // This is the PATH of a system service, and so of the container engine.
  auto paths = split("/usr/local/sbin/ /usr/local/bin/ /usr/sbin/ /usr/bin/ /sbin/ /bin/");
  for (std::string& path : paths) path += program;
  return paths;
}

void checkRunc(const Machine& machine, Findings& findings) {
  // Only v2 has threaded cgroups.
  const auto& status = machine.arbiter.status;
  if (status ? status->cgroupVersion != 2 : !machine.has("/sys/fs/cgroup/cgroup.controllers")) {
    return;
  }
  for (const std::string& runtime : runtimesInUse(machine)) {
    for (const std::string& path : placesOf(runtime)) {
      const auto output = machine.askForVersion(machine.node(), path);
      if (!output) continue;
      // "runc version 1.1.5+ds1"
      const auto words = split(*output);
      if (words.size() < 3 || words[0] != "runc") break;
      const auto parts = split(words[2], ".-+~");
      const auto number = [&](std::size_t index) {
        return index < parts.size() ? support::parseNumber<int>(parts[index]) : std::nullopt;
      };
      Topic topic(findings, "runc");
      const std::string text = printable(path + " is runc " + words[2]);
      if (number(0) && number(1) && std::pair(*number(0), *number(1)) < std::pair(1, 2)) {
        topic.warn(text +
                       ", which cannot list the processes of the threaded cgroups that the arbiter "
                       "makes; a container that gets cores and shares a PID namespace, as with "
                       "hostPID, can be slow or impossible to stop",
                   "install runc 1.2 or later");
      }
      topic.otherwise(text);
      break;
    }
  }
}

}  // namespace

void checkContainers(const Machine& machine, Findings& findings) {
  checkLibraries(machine, findings);
  checkRunc(machine, findings);
}

}  // namespace weft::cli
