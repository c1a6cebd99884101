#include "daemon/isolate/affinities.h"

#include <algorithm>

namespace weft::arbiter {
namespace {

// Looking may take one part in this many of the daemon's time.
constexpr int kPartsOfTime = 10;
// Groups come and go, so what is known of them must not pile up.
constexpr std::size_t kMostKnownGroups = 4096;

CpuList cpusOf(const SavedAffinity& saved) {
  return support::parseCpuList(saved.cpus).value_or(CpuList{});
}

}  // namespace

Affinities::Kept::Kept(const Affinities& owner, const std::vector<pid_t>& threads) : owner_(owner) {
  for (const pid_t tid : threads) before_.emplace_back(tid, owner.hierarchy_.affinityOf(tid));
}

Affinities::Kept::~Kept() {
  const int cause = errno;
  for (const auto& [tid, affinity] : before_) {
    if (owner_.hierarchy_.affinityOf(tid) != affinity) owner_.narrow(tid);
  }
  errno = cause;
}

std::vector<Affinities::Placed> Affinities::threadsIn(const std::string& group) const {
  std::vector<Placed> threads;
  for (const std::string& member : hierarchy_.subtree(group)) {
    const auto tids = hierarchy_.threads(member);
    if (tids.empty()) continue;
    const CpuList cpuset = hierarchy_.effectiveCpus(member);
    for (const pid_t tid : tids) {
      // The root group has the kernel's threads too.
      if (!member.empty() || identifyTask(tid)) threads.push_back({tid, cpuset});
    }
  }
  return threads;
}

std::vector<Affinities::Placed> Affinities::threadsOf(pid_t pid) const {
  std::vector<Placed> threads;
  const auto group = hierarchy_.groupOf(pid);
  if (!group) return threads;
  const CpuList cpuset = hierarchy_.effectiveCpus(*group);
  for (const pid_t tid : threadIdsOf(pid)) threads.push_back({tid, cpuset});
  return threads;
}

std::vector<Affinities::Placed> Affinities::pinnedThreads() const {
  std::vector<Placed> threads;
  for (const SavedAffinity& saved : journal_.state().affinities) {
    if (const auto group = hierarchy_.groupOf(saved.thread.id)) {
      threads.push_back({saved.thread.id, hierarchy_.effectiveCpus(*group)});
    }
  }
  return threads;
}

const SavedAffinity* Affinities::find(pid_t tid) const {
  const auto& all = journal_.state().affinities;
  const auto found = std::ranges::find(all, tid, [](const auto& saved) { return saved.thread.id; });
  return found != all.end() ? &*found : nullptr;
}

CpuList Affinities::ordinaryIn(const CpuList& cpuset) const {
  return confine(housekeeping_, cpuset);
}

void Affinities::adoptAll() {
  if (!isolated_.empty()) adopt(threadsIn(""));
}

void Affinities::adopt(pid_t pid) {
  if (!isolated_.empty()) adopt(threadsOf(pid));
}

void Affinities::adopt(const std::vector<Placed>& threads) {
  const CpuList usable = hierarchy_.usableCpus();
  for (const auto& [tid, cpuset] : threads) {
    const CpuList affinity = hierarchy_.affinityOf(tid);
    if (!erased_) {
      // This changes nothing now, but the kernel remembers it, and hands it on to children.
      if (affinity == usable && affinity != cpuset) hierarchy_.setAffinity(tid, housekeeping_);
    } else if (affinity == cpuset && affinity != ordinaryIn(cpuset) && find(tid) == nullptr) {
      // It had the isolated CPUs before the daemon came, so it is to keep them.
      if (const auto thread = identifyTask(tid)) {
        journal_.state().affinities.push_back(
            {*thread, support::formatCpuList(hierarchy_.possibleCpus())});
      }
    }
  }
  if (erased_) save();
}

// True if the journal has changed.
bool Affinities::note(const Placed& thread, const CpuList& affinity) {
  const CpuList ordinary = ordinaryIn(thread.cpuset);
  const bool isPinned = affinity != ordinary && affinity != thread.cpuset;
  if (const SavedAffinity* const saved = find(thread.tid)) {
    const CpuList left = common(cpusOf(*saved), thread.cpuset);
    if (affinity == (left.empty() ? ordinary : left)) return false;
    if (!isPinned && Clock::now() < recoveringUntil_) return false;
  } else if (!isPinned) {
    return false;
  }
  auto& all = journal_.state().affinities;
  std::erase_if(all, [&](const SavedAffinity& saved) { return saved.thread.id == thread.tid; });
  const auto id = identifyTask(thread.tid);
  if (isPinned && id) all.push_back({*id, support::formatCpuList(affinity)});
  return true;
}

std::vector<pid_t> Affinities::note(const std::vector<Placed>& threads) {
  // A cpuset lists a CPU for a moment after it has gone offline, but an affinity does not.
  const CpuList offline = hierarchy_.offlineCpus();
  std::vector<pid_t> disturbed;
  bool changed = false;
  for (const auto& [tid, cpuset] : threads) {
    const CpuList affinity = hierarchy_.affinityOf(tid);
    if (affinity.empty() || cpuset.empty()) continue;
    changed |= note({tid, without(cpuset, offline)}, affinity);
    if (!isolated_.empty() || find(tid) != nullptr) disturbed.push_back(tid);
  }
  if (changed) save();
  return disturbed;
}

void Affinities::save() {
  std::erase_if(journal_.state().affinities, [](const SavedAffinity& saved) {
    return identifyTask(saved.thread.id) != saved.thread;
  });
  journal_.trySave();
}

// The kernel refuses a list of which the cpuset has no CPU, as when all of those are granted.
void Affinities::narrow(pid_t tid) const {
  const SavedAffinity* const saved = find(tid);
  if (saved != nullptr && identifyTask(tid) == saved->thread &&
      hierarchy_.setAffinity(tid, cpusOf(*saved))) {
    return;
  }
  if (!isolated_.empty()) hierarchy_.setAffinity(tid, housekeeping_);
}

Affinities::Kept Affinities::keepIn(const std::string& group) {
  return {*this, erased_ ? note(threadsIn(group)) : std::vector<pid_t>{}};
}

Affinities::Kept Affinities::keepOf(pid_t pid) {
  return {*this, erased_ ? note(threadsOf(pid)) : std::vector<pid_t>{}};
}

Affinities::Kept Affinities::keepKnownIn(const std::string& group) {
  if (!erased_) return {*this, {}};
  if (known_.size() > kMostKnownGroups) known_.clear();
  const TimePoint began = Clock::now();
  if (began >= looking_.readyAt() || !known_.contains(group)) {
    known_[group] = note(threadsIn(group));
    looking_.spend(kPartsOfTime * (Clock::now() - began), began);
  }
  return {*this, known_[group]};
}

void Affinities::recover() {
  recoveringUntil_ = Clock::now() + std::chrono::seconds(1);
  for (const auto& [tid, cpuset] : pinnedThreads()) {
    if (hierarchy_.affinityOf(tid) == cpuset) narrow(tid);
  }
}

void Affinities::keepOffIsolated(const std::string& group) {
  if (!erased_ || isolated_.empty()) return;
  for (const auto& [tid, cpuset] : threadsIn(group)) {
    if (hierarchy_.affinityOf(tid) == cpuset) narrow(tid);
  }
}

void Affinities::forgetUnpinned() {
  if (erased_) note(pinnedThreads());
}

}  // namespace weft::arbiter
