#include "daemon/isolate/cpusets.h"

#include <stdexcept>

#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {

using Role = Cpuset::Role;

Cpusets::Cpusets(const Hierarchy& hierarchy) : hierarchy_(hierarchy) {
  const CpuList usable = hierarchy_.effectiveCpus("");
  if (usable.empty()) throw std::runtime_error("the root cpuset has no CPUs; give it some");
  setMachine(usable, usable);
  setUnmanaged(usable);
}

const std::string& Cpusets::cpusFor(Role role) const {
  WEFT_CHECK(role != Role::kGranted, "only its thread knows a granted cpuset's CPU");
  if (role == Role::kContainer) return usableText_;
  return role == Role::kReserved ? reservedText_ : unmanagedText_;
}

void Cpusets::setMachine(const CpuList& usable, const CpuList& reserved) {
  usable_ = usable;
  usableText_ = support::formatCpuList(usable);
  reservedText_ = support::formatCpuList(reserved);
  for (Cpuset& cpuset : cpusets_) {
    if (cpuset.role != Role::kContainer && cpuset.role != Role::kReserved) continue;
    cpuset.file.set(cpusFor(cpuset.role));
    cpuset.file.repair();
  }
}

void Cpusets::setUnmanaged(const CpuList& unmanaged) {
  unmanaged_ = unmanaged;
  unmanagedText_ = support::formatCpuList(unmanaged);
  for (Cpuset* follower : followers_) follow(*follower);
}

void Cpusets::follow(Cpuset& follower) const {
  if (follower.extraCpus.empty()) {
    follower.file.set(unmanagedText_);
  } else {
    follower.file.set(support::formatCpuList(together(unmanaged_, follower.extraCpus)));
  }
}

void Cpusets::setExtraCpu(Cpuset& cpuset, int cpu, bool extra) {
  if (contains(cpuset.extraCpus, cpu) == extra) return;
  cpuset.extraCpus = extra ? together(cpuset.extraCpus, {cpu}) : without(cpuset.extraCpus, {cpu});
  follow(cpuset);
}

Cpuset& Cpusets::find(const std::string& group) {
  const auto found =
      std::ranges::find(cpusets_, group, [](const Cpuset& cpuset) { return cpuset.file.group(); });
  WEFT_CHECK(found != cpusets_.end(), "the daemon has no such cpuset");
  return *found;
}

void Cpusets::assign(Cpuset& cpuset, Role role) {
  if (cpuset.role == Role::kUnmanaged) std::erase(followers_, &cpuset);
  if (role == Role::kUnmanaged) followers_.push_back(&cpuset);
  cpuset.role = role;
  cpuset.file.set(cpusFor(role));
}

void Cpusets::dedicate(Cpuset& cpuset, int cpu) {
  if (cpuset.role == Role::kUnmanaged) std::erase(followers_, &cpuset);
  cpuset.role = Role::kGranted;
  cpuset.file.set(std::to_string(cpu));
}

Cpuset& Cpusets::make(const std::string& group, Role role, bool threaded) {
  hierarchy_.create(group, threaded);
  Cpuset& cpuset = cpusets_.emplace_back(Cpuset{CpusFile(hierarchy_, group), Role::kReserved});
  assign(cpuset, role);
  return cpuset;
}

void Cpusets::makeContainer(const std::string& group, const std::string& defaultChild) {
  make(group, Role::kContainer).defaultChild = defaultChild;
  if (!hierarchy_.giveChildrenCpusets(group)) support::throwErrno("cannot enable cpusets");
}

void Cpusets::forgetWithin(const std::string& group) {
  const auto within = [&](const Cpuset& cpuset) { return isWithin(cpuset.file.group(), group); };
  for (Cpuset& cpuset : cpusets_) {
    // A task that cannot be moved out must not be left on a core that is granted later.
    if (within(cpuset) && cpuset.role != Role::kContainer) assign(cpuset, Role::kReserved);
  }
  cpusets_.remove_if(within);
}

Cpuset& Cpusets::addThread(const std::string& group) {
  return make(group, Role::kReserved, /*threaded=*/true);
}

void Cpusets::removeThread(Cpuset& cpuset) {
  assign(cpuset, Role::kReserved);
  // If its thread is still exiting, the group stays to be used again or to go with its parent.
  hierarchy_.remove(cpuset.file.group());
  cpusets_.remove_if([&](const Cpuset& other) { return &other == &cpuset; });
}

void Cpusets::audit(bool thorough, Findings& findings) {
  for (Cpuset& cpuset : cpusets_) {
    if (cpuset.role == Role::kReserved && !thorough) continue;
    const std::string& group = cpuset.file.group();
    const auto check = cpuset.file.repair();
    if (check == CpusFile::Check::kRepaired) {
      findings.repairs.push_back("another writer changed the CPUs of " + support::printable(group));
    } else if (check == CpusFile::Check::kBroken && hierarchy_.inode(group) != 0) {
      findings.losses.push_back("cannot set the CPUs of " + support::printable(group));
    }
    if (cpuset.role != Role::kContainer) continue;
    hierarchy_.giveChildrenCpusets(group);
    // v1 moves a task up here when the last CPU of its cpuset goes offline.
    for (const pid_t tid : hierarchy_.threads(group))
      hierarchy_.moveThread(tid, cpuset.defaultChild);
  }
}

}  // namespace weft::arbiter
