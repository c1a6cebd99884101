#include "daemon/isolate/cpusets.h"

#include <stdexcept>

#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {

using Role = Cpuset::Role;

namespace {

bool follows(Role role) { return role == Role::kUnmanaged || role == Role::kBatch; }

}  // namespace

Cpusets::Cpusets(const Hierarchy& hierarchy, Journal& journal)
    : hierarchy_(hierarchy), affinities_(hierarchy, journal) {
  const CpuList usable = hierarchy_.usableCpus();
  if (usable.empty()) throw std::runtime_error("the root cpuset has no CPUs; give it some");
  setMachine(usable, usable);
  setUnmanaged(usable);
}

CpuList Cpusets::findIsolated(const CpuList& usable) const {
  return without(common(hierarchy_.isolatedCpus(), hierarchy_.sharedCpus()), usable);
}

const std::string& Cpusets::cpusFor(Role role) const {
  WEFT_CHECK(role != Role::kGranted, "only its thread knows a granted cpuset's CPU");
  if (role == Role::kContainer) return usableText_;
  return role == Role::kReserved ? reservedText_ : unmanagedText_;
}

void Cpusets::setMachine(const CpuList& usable, const CpuList& reserved) {
  usable_ = usable;
  reserved_ = reserved;
  isolated_ = findIsolated(usable);
  usableText_ = support::formatCpuList(together(usable, isolated_));
  reservedText_ = support::formatCpuList(reserved);
  for (Cpuset& cpuset : cpusets_) {
    if (cpuset.role != Role::kContainer && cpuset.role != Role::kReserved) continue;
    cpuset.file.set(cpusFor(cpuset.role));
    cpuset.file.repair();
  }
}

void Cpusets::setUnmanaged(const CpuList& unmanaged) {
  unmanaged_ = unmanaged;
  emptied_ = without(usable_, unmanaged);
  unmanagedText_ = support::formatCpuList(unmanagedOrIsolated());
  followers_.fallBehind();
}

bool Cpusets::rewrite(CpusFile& file, const std::string& cpus) {
  if (file.written() && file.expected() == cpus) return true;
  const auto kept = affinities_.keepKnownIn(file.group());
  return file.set(cpus);
}

void Cpusets::follow(Cpuset& follower) {
  if (follower.extraCpus.empty()) {
    rewrite(follower.file, unmanagedText_);
  } else {
    rewrite(follower.file,
            support::formatCpuList(together(unmanagedOrIsolated(), follower.extraCpus)));
  }
}

void Cpusets::setExtraCpu(Cpuset& cpuset, int cpu, bool extra) {
  if (contains(cpuset.extraCpus, cpu) == extra) return;
  setExtraCpus(cpuset,
               extra ? together(cpuset.extraCpus, {cpu}) : without(cpuset.extraCpus, {cpu}));
}

void Cpusets::setExtraCpus(Cpuset& cpuset, const CpuList& cpus) {
  cpuset.extraCpus = cpus;
  follow(cpuset);
}

Cpuset& Cpusets::find(const std::string& group) {
  const auto found =
      std::ranges::find(cpusets_, group, [](const Cpuset& cpuset) { return cpuset.file.group(); });
  WEFT_CHECK(found != cpusets_.end(), "the daemon has no such cpuset");
  return *found;
}

void Cpusets::setRole(Cpuset& cpuset, Role role) {
  if (follows(cpuset.role)) followers_.remove(cpuset.file);
  cpuset.role = role;
  if (!follows(role)) return;
  using Timing = Followers::Timing;
  followers_.add(cpuset.file, role == Role::kBatch ? Timing::kAfterGrant : Timing::kBeforeGrant,
                 [this, &cpuset] { follow(cpuset); });
}

void Cpusets::assign(Cpuset& cpuset, Role role) {
  const bool heldACore = cpuset.role == Role::kGranted;
  setRole(cpuset, role);
  if (heldACore && follows(role) && !isolated_.empty()) {
    // The kernel may put a running thread on any CPU of its new list, an isolated one too.
    cpuset.file.set(reservedText_);
    follow(cpuset);
  } else {
    cpuset.file.set(cpusFor(role));
  }
}

void Cpusets::dedicate(Cpuset& cpuset, int cpu) {
  setRole(cpuset, Role::kGranted);
  cpuset.file.set(std::to_string(cpu));
}

Cpuset& Cpusets::make(const std::string& group, Role role, bool threaded) {
  hierarchy_.create(group, threaded);
  Cpuset& cpuset = cpusets_.emplace_back(Cpuset{CpusFile(hierarchy_, group), Role::kReserved});
  assign(cpuset, role);
  return cpuset;
}

void Cpusets::makeContainer(const std::string& group, const std::string& defaultChild,
                            bool threaded) {
  make(group, Role::kContainer, threaded).defaultChild = defaultChild;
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
  // An isolated CPU can go offline and come back without a change of the usable ones.
  if (thorough && findIsolated(usable_) != isolated_) {
    setMachine(usable_, reserved_);
    setUnmanaged(unmanaged_);
  }
  bool mayHaveErasedAffinities = thorough;
  for (Cpuset& cpuset : cpusets_) {
    if (cpuset.role == Role::kReserved && !thorough) continue;
    const std::string& group = cpuset.file.group();
    const auto check = cpuset.file.repair();
    if (check == CpusFile::Check::kRepaired) {
      findings.repairs.push_back("another writer changed the CPUs of " + support::printable(group));
      mayHaveErasedAffinities = true;
    } else if (check == CpusFile::Check::kBroken && hierarchy_.inode(group) != 0) {
      findings.losses.push_back("cannot set the CPUs of " + support::printable(group));
    }
    if (cpuset.role != Role::kContainer) continue;
    hierarchy_.giveChildrenCpusets(group);
    // v1 moves a task up here when the last CPU of its cpuset goes offline.
    for (const pid_t tid : hierarchy_.threads(group))
      hierarchy_.moveThread(tid, cpuset.defaultChild);
  }
  if (mayHaveErasedAffinities) affinities_.recover();
}

}  // namespace weft::arbiter
