#include "fake_hierarchy.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

namespace weft::arbiter {

FakeHierarchy::FakeHierarchy(const std::string& folder, int version) : Hierarchy(folder, version) {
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

void FakeHierarchy::create(const std::string& group, bool /*threaded*/) const {
  if (std::filesystem::create_directory(path(group))) setCpus(group, "");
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
  // On v2, only the root can have both processes and children with cpusets.
  const bool exclusive = version() == 2 && !group.empty();
  errno = EBUSY;
  if (file == "cgroup.subtree_control") {
    if (text == "+cpuset" && exclusive && !threads(group).empty()) return false;
    store(group, file, text == "+cpuset" ? "cpuset" : "");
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
