#include "daemon/isolate/restore.h"

#include <thread>

#include "daemon/decide/clock.h"
#include "daemon/isolate/affinities.h"
#include "daemon/isolate/interrupts.h"
#include "daemon/isolate/real_time_grants.h"
#include "daemon/os/log.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

// `group` and all below it, parents first.
std::vector<std::string> subtree(const Hierarchy& hierarchy, const std::string& group) {
  std::vector<std::string> groups{group};
  for (std::size_t next = 0; next < groups.size(); ++next) {
    for (auto& child : hierarchy.children(groups[next])) groups.push_back(std::move(child));
  }
  return groups;
}

// Whether it is app-PID/tN.
bool isThreadGroup(const std::string& group) {
  const std::string parent = parentOf(group);
  return group.substr(parent.size()).starts_with("/t") &&
         parent.substr(parentOf(parent).size()).starts_with("/app-");
}

// A client that has dropped its privileges can register with the next daemon only if the journal
// still has the credentials that it first connected with.
bool needsRemembering(const SavedClient& client) {
  const auto users = userIdsOf(client.process.id);
  return identifyTask(client.process.id) == client.process && users.size() > 1 &&
         users[1] != client.credentials.uid;
}

// Turns the cpuset controller off again, unless somebody else has come to use it. Otherwise systemd
// would turn it off later, and no daemon would be there to restore the affinities that this erases.
void disableCpusets(const Hierarchy& hierarchy, Journal& journal) {
  const CpuList all = hierarchy.effectiveCpus("");
  const auto isUsed = [&](const std::string& group) {
    return hierarchy.effectiveCpus(group) != all || hierarchy.childrenHaveCpusets(group);
  };
  if (std::ranges::none_of(hierarchy.children(""), isUsed)) {
    rememberAllAffinities(hierarchy, all, journal.state());
    journal.trySave();
    hierarchy.giveChildrenCpusets("", false);
  }
  journal.state().enabledCpusets = false;
}

}  // namespace

bool dissolve(const Hierarchy& hierarchy, const OwnGroup& own) {
  if (own.splitsOrigin) hierarchy.giveChildrenCpusets(own.origin, false);
  const auto groups = subtree(hierarchy, own.group);
  // In case the guard was killed along with the daemon. First, because v2 moves whole processes.
  for (const std::string& group : groups) {
    if (isThreadGroup(group)) std::ranges::for_each(hierarchy.threads(group), revokeRealTime);
  }
  for (const std::string& group : groups) {
    // If the origin has gone, stay within the same systemd unit where there is one.
    for (const std::string& refuge : {own.origin, parentOf(own.group) + "/others", std::string()}) {
      if (refuge != own.group && hierarchy.moveAll(group, refuge)) break;
    }
  }
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) hierarchy.remove(*group);
  return hierarchy.inode(own.group) == 0;
}

void unfence(const Hierarchy& hierarchy, const std::string& group, const SavedFence& fence) {
  if (hierarchy.inode(group) != fence.inode) return;
  const std::string file = hierarchy.path(group, "cpuset.cpus");
  if (support::writeFile(file, fence.cpus + '\n')) return;
  // Many kernels refuse to empty the list of a group that has tasks. All CPUs mean the same.
  for (const char* all : {"/sys/devices/system/cpu/possible", "/sys/devices/system/cpu/online"}) {
    if (support::writeFile(file, support::readFile(all).value_or(""))) return;
  }
}

bool restore(const Hierarchy& hierarchy, Journal& journal) {
  SavedState& state = journal.state();
  for (const auto& [group, fence] : state.fences) unfence(hierarchy, group, fence);
  state.fences.clear();
  restoreInterrupts(state);

  const TimePoint deadline = Clock::now() + std::chrono::seconds(3);
  while (!state.groups.empty()) {
    if (dissolve(hierarchy, state.groups.back())) {
      state.groups.pop_back();
    } else if (Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    } else {
      logError("cannot remove " + support::printable(hierarchy.path(state.groups.back().group)) +
               "; the next start will try again");
      // The groups that were made before it must still send their tasks back.
      for (auto own = state.groups.rbegin(); own != state.groups.rend(); ++own) {
        dissolve(hierarchy, *own);
      }
      break;
    }
  }

  if (state.enabledCpusets) disableCpusets(hierarchy, journal);
  restoreAffinities(state);
  state.affinities.clear();
  std::erase_if(state.clients, [](const SavedClient& client) { return !needsRemembering(client); });
  journal.trySave();
  return state.groups.empty();
}

}  // namespace weft::arbiter
