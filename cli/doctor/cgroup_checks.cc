#include <algorithm>
#include <cstdio>
#include <set>

#include "doctor/findings.h"
#include "doctor/units.h"
#include "service/obstacles.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::cli {
namespace {

using support::CpuList;
using support::hasWord;
using support::printable;
using support::split;
using Units = std::map<std::string, Unit>;

// Where one controller is.
struct Mount {
  // 0 if it is nowhere. A v2 hierarchy counts even if it lacks the controller.
  int version = 0;
  std::string path;
  bool readOnly = false;
  // That of the process that asks. The root group is "".
  std::string ownGroup;
};

Mount findMount(const Machine& machine, const std::string& controller) {
  Mount mount;
  // "id parent device root path options [tags] - type source options"
  for (const auto& line : split(machine.read("/proc/self/mountinfo").value_or(""), "\n")) {
    const auto fields = split(line);
    if (fields.size() < 10 || mount.version == 1) continue;
    const std::string& type = fields[fields.size() - 3];
    const bool v1 = type == "cgroup" && hasWord(fields.back(), controller, ",");
    if (v1 || (type == "cgroup2" && mount.version == 0)) {
      mount = {v1 ? 1 : 2, fields[4], hasWord(fields[5], "ro", ",")};
    }
  }
  // "id:controllers:group"
  for (const auto& line : split(machine.read("/proc/self/cgroup").value_or(""), "\n")) {
    const std::size_t start = line.find(":/");
    const bool matches = mount.version == 1 ? hasWord(line.substr(0, start), controller, ":,")
                                            : line.starts_with("0::");
    if (matches && start != std::string::npos && !line.ends_with(":/")) {
      mount.ownGroup = line.substr(start + 1);
    }
  }
  return mount;
}

CpuList cpusIn(const std::string& text) {
  // systemd takes spaces as well as commas.
  std::string list;
  for (const auto& part : split(text, " ,")) list.append(list.empty() ? "" : ",").append(part);
  return support::parseCpuList(list).value_or(CpuList{});
}

// Without an arbiter to ask, no CPU is known to be reserved.
bool mayBeGranted(const Machine& machine, const std::string& cpus) {
  const auto& status = machine.arbiter.status;
  return !std::ranges::includes(status ? status->reservedCpus : CpuList{}, cpusIn(cpus));
}

bool isInWeftSlice(const std::string& name, const Unit& unit) {
  return isWeftSlice(name.ends_with(".slice") ? name : unit.slice);
}

void checkHierarchy(const Machine& machine, const Mount& mount, Topic topic) {
  // It may be outside this container, or this unit's sandbox.
  if (const auto& status = machine.arbiter.status) {
    return topic.otherwise("the arbiter uses cpusets on v" + std::to_string(status->cgroupVersion));
  }
  if (mount.version == 0) {
    return topic.fail("no hierarchy with cpusets is mounted",
                      "mount -t cgroup2 none /sys/fs/cgroup");
  }
  const std::string path = printable(mount.path);
  const auto read = [&](const char* file) { return machine.read(mount.path + file).value_or(""); };
  // The machine's own root group has no type.
  const bool inContainer = machine.has(mount.path + "/cgroup.type");
  if (mount.version == 2 && !hasWord(read("/cgroup.controllers"), "cpuset")) {
    topic.fail("the v2 hierarchy at " + path + " has no cpuset controller",
               inContainer
                   ? "delegate cpuset to this container, or run the arbiter on the host"
                   : "boot a kernel with CONFIG_CPUSETS, and without cgroup_disable=cpuset");
  } else if (inContainer && !hasWord(read("/cgroup.subtree_control"), "cpuset") &&
             !read("/cgroup.procs").empty()) {
    topic.fail("this container's root cgroup has processes, so it can have no cpusets below it",
               "move them to a child cgroup, or run the arbiter on the host");
  }
  if (mount.readOnly) {
    topic.fail(path + " is read-only", "mount it read-write, or run the arbiter on the host");
  }
  topic.otherwise("cpusets are on v" + std::to_string(mount.version) + ", at " + path);
}

void checkDelegation(const Machine& machine, const Mount& mount, const Units& units, Topic topic) {
  const auto& status = machine.arbiter.status;
  if (units.empty() || (status && !status->scope.empty())) {
    return topic.otherwise("not needed: the arbiter makes cgroups of its own");
  }
  for (const auto& [name, unit] : units) {
    if (!name.ends_with(".service") || !isInWeftSlice(name, unit) || unit.delegatesCpuset) continue;
    topic.warn(printable(name) + " is in weft.slice, but systemd may undo the cpusets in it",
               "add Delegate=cpuset to its [Service] section");
  }
  const std::string& own = mount.ownGroup;
  const auto unit = units.find(own.substr(own.rfind('/') + 1));
  const bool isDelegated =
      own.starts_with("/weft.slice/") || (unit != units.end() && unit->second.delegatesCpuset);
  if (own.empty() || (own.ends_with(".service") && !isDelegated)) {
    topic.warn(
        "the arbiter refuses applications started here, in " + printable(own.empty() ? "/" : own),
        "start them in a login session, a scope or a service with Slice=weft.slice and "
        "Delegate=cpuset");
  }
  topic.otherwise("applications started here, or in weft.slice, can have cpusets");
}

// In CPUs, or nothing. Both "max" and -1 mean that there is none.
std::optional<double> quotaOf(const Machine& machine, const std::string& folder) {
  const auto read = [&](const char* name) {
    return machine.read(folder + name).value_or("") + " ";
  };
  const auto words =
      split(read("/cpu.max") + read("/cpu.cfs_quota_us") + read("/cpu.cfs_period_us"));
  if (words.size() != 2) return std::nullopt;
  const double quota = support::parseNumber<double>(words[0]).value_or(0);
  const double period = support::parseNumber<double>(words[1]).value_or(0);
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

void checkQuota(const Machine& machine, Topic topic) {
  const Mount mount = findMount(machine, "cpu");
  std::set<std::string> groups{"", "/weft.slice"};
  for (std::string group = mount.ownGroup; !group.empty(); group.resize(group.rfind('/'))) {
    groups.insert(group);
  }
  for (const auto& unit : machine.list(mount.path + "/weft.slice", support::Entries::kFolders)) {
    groups.insert("/weft.slice/" + unit);
  }
  for (const std::string& group : groups) {
    const auto quota = quotaOf(machine, mount.path + group);
    if (!quota) continue;
    char amount[32];
    std::snprintf(amount, sizeof amount, "%.0f%%", 100 * *quota);
    topic.warn(printable(mount.path + group) + " has a quota of " + amount +
                   " of a CPU; an application there gets no real-time priority, and its cores poll "
                   "and are throttled; a container that has an allocation gets no cores at all",
               "remove CPUQuota=, or the container's CPU limit, and use --max_cores instead");
  }
  if (machine.read(mount.path + mount.ownGroup + "/cpu.rt_runtime_us") == "0") {
    topic.warn("this cgroup has no real-time budget, so threads get nice -20 and no core is lent",
               "set " + printable(mount.path + mount.ownGroup) + "/cpu.rt_runtime_us above 0");
  }
  topic.otherwise("none here or in weft.slice");
}

void findKubelet(const Machine& machine, Topic& topic) {
  // Only root can read its state, but often anyone its configuration.
  const std::string folder = "/var/lib/kubelet";
  const auto state = machine.read(machine.node() + folder + "/cpu_manager_state");
  const auto config = machine.read(machine.node() + folder + "/config.yaml");
  const auto says = [](const std::string& text, const std::string& key) {
    for (const std::string& line : split(text, "\n")) {
      const auto words = split(line.substr(0, line.find('#')), " \t\r\"':,{}");
      const auto found = std::ranges::find(words, key);
      if (words.end() - found >= 2) return found[1];
    }
    return std::string();
  };
  const std::string policy =
      state ? says(*state, "policyName") : says(config.value_or(""), "cpuManagerPolicy");
  if (policy == "static") {
    topic.fail(
        "kubelet's static CPU manager hands out the same cores, so the node offers no "
        "weft.io/cores",
        "drain the node, set cpuManagerPolicy: none, remove " + folder +
            "/cpu_manager_state and restart kubelet");
  } else if (policy.empty() && machine.uid != 0 && machine.has(folder)) {
    topic.warn("this user cannot read the policy of kubelet's CPU manager",
               "run weft doctor as root");
  }
}

void findAllowedCpus(const Machine& machine, const Units& units, Topic& topic) {
  const CpuList online = cpusIn(machine.read("/sys/devices/system/cpu/online").value_or(""));
  for (const auto& [name, unit] : units) {
    if (unit.allowedCpus.empty() || std::ranges::includes(cpusIn(unit.allowedCpus), online))
      continue;
    const std::string text = printable(name + " has AllowedCPUs=" + unit.allowedCpus);
    if (isInWeftSlice(name, unit)) {
      topic.fail(text + ", so the arbiter refuses its applications",
                 "remove that setting; systemctl cat " + printable(name) + " shows where it is");
    } else if (mayBeGranted(machine, unit.allowedCpus)) {
      topic.warn(text + ", and loses those that are granted",
                 "if it needs them, add them to reserved_cpus in the arbiter's configuration");
    }
  }
}

// The cpusets that the arbiter cannot narrow: on v1 any other owner's, and on v2 partitions.
void findForeignCpusets(const Machine& machine, const Mount& mount, const std::string& parent,
                        std::vector<std::string>& found) {
  for (const std::string& name : machine.list(mount.path + parent, support::Entries::kFolders)) {
    const std::string group = (parent + "/").append(name);
    const std::string folder = mount.path + group;
    if (parent.empty() && machine.has(folder + "/unmanaged")) continue;  // An arbiter's.
    const auto read = [&](const char* file) { return machine.read(folder + file).value_or(""); };
    const bool inUse = mount.version == 1
                           ? !read("/tasks").empty()
                           : hasWord("root isolated", read("/cpuset.cpus.partition"));
    if (inUse && mayBeGranted(machine, read("/cpuset.cpus"))) {
      found.push_back(group);
    } else {
      findForeignCpusets(machine, mount, group, found);
    }
  }
}

void checkOwners(const Machine& machine, const Mount& mount, const Units& units, Topic topic) {
  findKubelet(machine, topic);
  findAllowedCpus(machine, units, topic);
  std::vector<std::string> found;
  if (mount.version != 0) findForeignCpusets(machine, mount, "", found);
  if (!found.empty()) {
    const std::string more =
        found.size() > 1 ? " (and " + std::to_string(found.size() - 1) + " more)" : "";
    topic.warn((mount.version == 1 ? "the cpuset " : "the cpuset partition ") +
                   printable(found[0]) + more + " has CPUs that the arbiter may grant",
               "confine it to the reserved CPUs, or add its own to reserved_cpus");
  }
  topic.otherwise("nothing else claims CPUs");
}

}  // namespace

void checkCgroups(const Machine& machine, Findings& findings) {
  const Mount mount = findMount(machine, "cpuset");
  // systemd manages cpusets only on v2.
  const bool managed = mount.version == 2 && machine.has("/run/systemd/system");
  const Units units = managed ? readUnits(machine) : Units{};
  checkHierarchy(machine, mount, {findings, "cgroups"});
  checkDelegation(machine, mount, units, {findings, "delegation"});
  checkQuota(machine, {findings, "quota"});
  checkOwners(machine, mount, units, {findings, "other owners"});
}

}  // namespace weft::cli
