#include "daemon/isolate/restore.h"

#include <sys/stat.h>

#include <thread>

#include "daemon/decide/clock.h"
#include "daemon/isolate/enable_cpusets.h"
#include "daemon/isolate/interrupts.h"
#include "daemon/os/log.h"
#include "daemon/os/thread_priority.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

// Lowers the threads that were left raised because the guard was killed along with the daemon.
// Their earlier policies are lost, so they become ordinary, with the nice value of their process.
void lowerThreadsOf(const Hierarchy& hierarchy, const std::string& app) {
  if (!app.substr(parentOf(app).size()).starts_with("/app-")) return;
  for (const std::string& group : hierarchy.children(app)) {
    for (const pid_t tid : hierarchy.threads(group)) {
      // The first release gave holders the priority that shared threads have now.
      lowerThread(tid, kSharedThreadPriority, {});
      if (!group.ends_with("/rest")) lowerThread(tid, kHolderPriority, {});
      if (!isRaised(tid, kBestNice)) continue;
      const pid_t pid = processOf(tid);
      const auto main = isRaised(pid, kBestNice) ? std::nullopt : ordinaryPolicyOf(pid);
      lowerThread(tid, kBestNice, {.nice = main ? main->nice : 0});
    }
  }
}

// A client that has dropped its privileges can register with the next daemon only if the journal
// still has the credentials that it first connected with.
bool needsRemembering(const SavedClient& client) {
  const auto users = userIdsOf(client.process.id);
  return identifyTask(client.process.id) == client.process && users.size() > 1 &&
         users[1] != client.credentials.uid;
}

// Where the tasks of a group may go when it is removed, best first. Those in a home never leave it.
std::vector<std::string> refugesOf(const Hierarchy& hierarchy, const OwnGroup& own) {
  const std::string parent = parentOf(own.group);
  if (own.splitsOrigin || hierarchy.isThreaded(own.group)) return {own.origin, parent};
  const std::string others = parent + "/others";
  if (own.origin != others) return {own.origin, others, ""};
  // The home's owner can remove this while it is empty. If no task is left to go there, the owner
  // is removing the whole home, and a new child would make that fail.
  if (hierarchy.inode(others) == 0 && hierarchy.inode(own.group) != 0 &&
      !hierarchy.isEmpty(own.group)) {
    ::mkdir(hierarchy.path(others).c_str(), 0755);
  }
  return {others};
}

// Turns the cpuset controller off again, unless somebody else has come to use it. Otherwise systemd
// would turn it off later, and no daemon would be there to restore the affinities that this erases.
void disableCpusets(const Hierarchy& hierarchy, SavedState& state, Affinities& affinities) {
  // Children come after their parents in the set.
  for (auto group = state.opened.rbegin(); group != state.opened.rend(); ++group) {
    disableUnusedCpusets(*group, hierarchy, affinities);
  }
  state.opened.clear();
  if (state.enabledCpusets) disableUnusedCpusets("", hierarchy, affinities);
  state.enabledCpusets = false;
}

}  // namespace

bool dissolve(const Hierarchy& hierarchy, Affinities& affinities, const OwnGroup& own) {
  const auto kept = affinities.keepIn(own.group);
  if (own.splitsOrigin) hierarchy.giveChildrenCpusets(own.origin, false);
  const auto groups = hierarchy.subtree(own.group);
  const auto refuges = refugesOf(hierarchy, own);
  for (const std::string& group : groups) {
    for (const std::string& refuge : refuges) {
      if (hierarchy.moveAll(group, refuge)) break;
    }
  }
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) hierarchy.remove(*group);
  return hierarchy.inode(own.group) == 0;
}

bool unfence(const Hierarchy& hierarchy, Affinities& affinities, const std::string& group,
             const SavedFence& fence, const CpuList& unlimited) {
  if (hierarchy.inode(group) != fence.inode) return false;
  affinities.keepOffIsolated(group);
  const auto kept = affinities.keepIn(group);
  const std::string file = hierarchy.path(group, "cpuset.cpus");
  // A list of every CPU would make a partition invalid that has been made since.
  const bool hadEveryCpu =
      hierarchy.limitsNothing(group, support::parseCpuList(fence.cpus).value_or(CpuList{}));
  if (!hadEveryCpu && support::writeFile(file, fence.cpus + '\n')) return false;
  // Many kernels refuse to empty the list of a group that has tasks. This means the same.
  return support::writeFile(file, support::formatCpuList(unlimited) + '\n') ||
         support::writeFile(file, support::formatCpuList(hierarchy.sharedCpus()) + '\n');
}

bool restore(const Hierarchy& hierarchy, Journal& journal) {
  SavedState& state = journal.state();
  // This comes first, because such a thread could starve whatever CPU it is sent to.
  for (const OwnGroup& own : state.groups) lowerThreadsOf(hierarchy, own.group);
  // A daemon may have been killed between changing a cpuset and pinning its threads again.
  Affinities affinities(hierarchy, journal);
  affinities.recover();
  const CpuList unlimited = hierarchy.unlimitedCpus();
  for (const auto& [group, fence] : state.fences) {
    unfence(hierarchy, affinities, group, fence, unlimited);
  }
  state.fences.clear();
  restoreInterrupts(state);

  const TimePoint deadline = Clock::now() + std::chrono::seconds(3);
  while (!state.groups.empty()) {
    if (dissolve(hierarchy, affinities, state.groups.back())) {
      state.groups.pop_back();
    } else if (Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    } else {
      logError("cannot remove " + support::printable(hierarchy.path(state.groups.back().group)) +
               "; the next start will try again");
      // The groups that were made before it must still send their tasks back.
      for (auto own = state.groups.rbegin(); own != state.groups.rend(); ++own) {
        dissolve(hierarchy, affinities, *own);
      }
      break;
    }
  }

  disableCpusets(hierarchy, state, affinities);
  affinities.recover();
  state.affinities.clear();
  std::erase_if(state.clients, [](const SavedClient& client) { return !needsRemembering(client); });
  journal.trySave();
  return state.groups.empty();
}

}  // namespace weft::arbiter
