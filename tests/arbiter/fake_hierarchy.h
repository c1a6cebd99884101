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
  FakeHierarchy(const std::string& folder, int version, bool isMountedWithOthers = false);

  // What another owner would do: makes a group and its parents, and sets its CPUs.
  void addGroup(const std::string& group, const std::string& cpus = "") const;
  void setCpus(const std::string& group, const std::string& cpus) const;
  void place(pid_t pid, const std::string& group) const;
  void delegate(const std::string& group) { delegated_ = group; }
  // This one group cannot be removed, as if a task in it were exiting.
  void keepBusy(const std::string& group) { busy_ = group; }
  // The kernel's options, and its age.
  void isolate(const CpuList& cpus) { isolated_ = cpus; }
  void eraseAffinities() { erases_ = true; }
  // Gives a process an affinity that it has not asked for, as isolcpus= does.
  void inherit(pid_t pid, const CpuList& cpus) const { pins_[pid] = {cpus, cpusOf(pid), false}; }
  void store(const std::string& group, const std::string& file, const std::string& text) const;

  bool exists(const std::string& group) const { return inode(group) != 0; }
  // The CPUs of a process's cpuset.
  CpuList cpusOf(pid_t pid) const { return effectiveCpus(groups_.at(pid)); }

  std::optional<std::string> groupOf(pid_t pid) const override;
  CpuList effectiveCpus(const std::string& group) const override;
  bool isDelegated(const std::string& group) const override { return group == delegated_; }
  CpuList possibleCpus() const override { return {0, 1, 2, 3}; }
  CpuList offlineCpus() const override { return {}; }
  CpuList isolatedCpus() const override { return isolated_; }
  CpuList affinityOf(pid_t tid) const override;
  bool setAffinity(pid_t tid, const CpuList& cpus) const override;
  bool erasesAffinities() const override { return erases_; }
  void create(const std::string& group, bool threaded) const override;
  bool remove(const std::string& group) const override;

 private:
  struct Pin {
    CpuList cpus;
    // The process's cpuset at the time, and whether the pin outlasts a change of that.
    CpuList cpuset;
    bool lasts;
  };

  bool write(const std::string& group, const std::string& file,
             const std::string& text) const override;
  bool hasBusyDomainChild(const std::string& group) const;
  void listTasks(const std::string& group) const;

  mutable std::map<pid_t, std::string> groups_;
  mutable std::map<pid_t, Pin> pins_;
  CpuList isolated_;
  bool erases_ = false;
  std::string busy_;
  std::string delegated_;
};

}  // namespace weft::arbiter
