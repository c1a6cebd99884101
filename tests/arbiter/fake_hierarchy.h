#pragma once

#include <map>
#include <string>

#include "daemon/os/hierarchy.h"

namespace weft::arbiter {

// A cgroup tree of four CPUs in a plain folder, with the rules of the kernel that the daemon
// depends on. It needs no privilege and moves no real task. Each task in it is a process of one
// thread.
class FakeHierarchy final : public Hierarchy {
 public:
  FakeHierarchy(const std::string& folder, int version);

  // What another owner would do: makes a group and its parents, and sets its CPUs.
  void addGroup(const std::string& group, const std::string& cpus = "") const;
  void setCpus(const std::string& group, const std::string& cpus) const;
  void place(pid_t pid, const std::string& group) const;
  void delegate(const std::string& group) { delegated_ = group; }
  // This one group cannot be removed, as if a task in it were exiting.
  void keepBusy(const std::string& group) { busy_ = group; }

  bool exists(const std::string& group) const { return inode(group) != 0; }
  // The CPUs that a process may run on.
  CpuList cpusOf(pid_t pid) const { return effectiveCpus(groups_.at(pid)); }

  std::optional<std::string> groupOf(pid_t pid) const override { return groups_.at(pid); }
  CpuList effectiveCpus(const std::string& group) const override;
  bool isDelegated(const std::string& group) const override { return group == delegated_; }
  bool erasesAffinities() const override { return false; }
  void create(const std::string& group, bool threaded) const override;
  bool remove(const std::string& group) const override;

 private:
  bool write(const std::string& group, const std::string& file,
             const std::string& text) const override;
  void store(const std::string& group, const std::string& file, const std::string& text) const;
  void listTasks(const std::string& group) const;

  mutable std::map<pid_t, std::string> groups_;
  std::string busy_;
  std::string delegated_;
};

}  // namespace weft::arbiter
