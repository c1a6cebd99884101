#include "fake_hierarchy.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

namespace weft::arbiter {

FakeHierarchy::FakeHierarchy(const std::string& folder, int version, bool isMountedWithOthers)
    : Hierarchy(folder, version, isMountedWithOthers) {
  std::filesystem::create_directory(folder);
  setCpus("", "0-3");
}

void FakeHierarchy::addGroup(const std::string& group, const std::string& cpus) const {
  if (!exists(parentOf(group))) addGroup(parentOf(group));
  create(group, /*threaded=*/false);
  setCpus(group, cpus);
}

void FakeHierarchy::setCpus(const std::string& group, const std::string& cpus) const {
  store(group, "cpuset.cpus", cpus + '\n');
}

void FakeHierarchy::place(pid_t pid, const std::string& group) const {
  listTasks(std::exchange(groups_[pid], group));
  listTasks(group);
}

std::optional<std::string> FakeHierarchy::groupOf(pid_t pid) const {
  return groups_.contains(pid) ? std::optional(groups_.at(pid)) : std::nullopt;
}

CpuList FakeHierarchy::affinityOf(pid_t tid) const {
  if (!groups_.contains(tid)) return {};
  const auto pin = pins_.find(tid);
  if (pin == pins_.end()) return cpusOf(tid);
  if (pin->second.lasts || pin->second.cpuset == cpusOf(tid))
    return confine(pin->second.cpus, cpusOf(tid));
  pins_.erase(pin);
  return cpusOf(tid);
}

bool FakeHierarchy::setAffinity(pid_t tid, const CpuList& cpus) const {
  if (common(cpus, cpusOf(tid)).empty()) return false;
  pins_[tid] = {cpus, cpusOf(tid), !erases_};
  return true;
}

bool FakeHierarchy::hasBusyDomainChild(const std::string& group) const {
  return std::ranges::any_of(children(group), [&](const std::string& child) {
    const auto isInChild = [&](const auto& task) { return isWithin(task.second, child); };
    return !isThreaded(child) && std::ranges::any_of(groups_, isInChild);
  });
}

// As on v2, a group whose list is empty or has nothing in common with its parent's gets the
// parent's.
CpuList FakeHierarchy::effectiveCpus(const std::string& group) const {
  std::string line;
  std::getline(std::ifstream(path(group, "cpuset.cpus")), line);
  CpuList own = support::parseCpuList(line).value();
  if (group.empty()) return own;
  const CpuList inherited = effectiveCpus(parentOf(group));
  return childrenHaveCpusets(parentOf(group)) ? confine(own, inherited) : inherited;
}

void FakeHierarchy::create(const std::string& group, bool threaded) const {
  if (std::filesystem::create_directory(path(group))) setCpus(group, "");
  if (threaded && version() == 2) store(group, "cgroup.type", "threaded\n");
}

bool FakeHierarchy::remove(const std::string& group) const {
  if (group != busy_ && threads(group).empty() && children(group).empty())
    std::filesystem::remove_all(path(group));
  return !exists(group);
}

bool FakeHierarchy::write(const std::string& group, const std::string& file,
                          const std::string& text) const {
  errno = ENOENT;
  if (!exists(group)) return false;
  // On v2, only the root can have both processes and children with cpusets, unless those children
  // are threaded or empty.
  const bool exclusive = version() == 2 && !group.empty() && hasBusyDomainChild(group);
  errno = EBUSY;
  if (file == "cgroup.subtree_control") {
    if (text == "+cpuset" && exclusive && !threads(group).empty()) return false;
    store(group, file, text == "+cpuset" ? "cpuset" : "");
  } else if (file == "cpuset.cpus.partition") {
    store(group, file, text + '\n');
  } else {
    if (exclusive && childrenHaveCpusets(group)) return false;
    place(std::stoi(text), group);
  }
  return true;
}

void FakeHierarchy::store(const std::string& group, const std::string& file,
                          const std::string& text) const {
  std::ofstream(path(group, file)) << text;
}

void FakeHierarchy::listTasks(const std::string& group) const {
  std::string list;
  for (const auto& [pid, place] : groups_) {
    if (place == group) list += std::to_string(pid) + '\n';
  }
  for (const char* file : {"tasks", "cgroup.threads", "cgroup.procs"}) store(group, file, list);
}

}  // namespace weft::arbiter
