#include "daemon/isolate/restore.h"

#include <sys/stat.h>

#include <thread>

#include "daemon/decide/clock.h"
#include "daemon/isolate/affinities.h"
#include "daemon/isolate/interrupts.h"
#include "daemon/os/log.h"
#include "daemon/os/thread_priority.h"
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
  if (own.splitsOrigin) return {own.origin};
  const std::string others = parentOf(own.group) + "/others";
  if (own.origin != others) return {own.origin, others, ""};
  // The home's owner can remove this while it is empty.
  if (hierarchy.inode(others) == 0) ::mkdir(hierarchy.path(others).c_str(), 0755);
  return {others};
}

// Whether some child of `parent` has come to use the cpuset controller.
bool areCpusetsUsedIn(const Hierarchy& hierarchy, const std::string& parent) {
  const CpuList all = hierarchy.effectiveCpus(parent);
  return std::ranges::any_of(hierarchy.children(parent), [&](const std::string& group) {
    const auto nodes = support::readFile(hierarchy.path(group, "cpuset.mems")).value_or("");
    return hierarchy.effectiveCpus(group) != all || !support::trim(nodes).empty() ||
           hierarchy.childrenHaveCpusets(group);
  });
}

// Turns the cpuset controller off again, unless somebody else has come to use it. Otherwise systemd
// would turn it off later, and no daemon would be there to restore the affinities that this erases.
void disableCpusets(const Hierarchy& hierarchy, Journal& journal) {
  SavedState& state = journal.state();
  // Children come after their parents in the set.
  for (auto group = state.opened.rbegin(); group != state.opened.rend(); ++group) {
    if (!areCpusetsUsedIn(hierarchy, *group)) hierarchy.giveChildrenCpusets(*group, false);
  }
  state.opened.clear();
  if (state.enabledCpusets && !areCpusetsUsedIn(hierarchy, "")) {
    rememberAllAffinities(hierarchy, hierarchy.effectiveCpus(""), state);
    journal.trySave();
    hierarchy.giveChildrenCpusets("", false);
  }
  state.enabledCpusets = false;
}

}  // namespace

bool dissolve(const Hierarchy& hierarchy, const OwnGroup& own) {
  if (own.splitsOrigin) hierarchy.giveChildrenCpusets(own.origin, false);
  const auto groups = subtree(hierarchy, own.group);
  const auto refuges = refugesOf(hierarchy, own);
  for (const std::string& group : groups) {
    for (const std::string& refuge : refuges) {
      if (hierarchy.moveAll(group, refuge)) break;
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
  // This comes first, because such a thread could starve whatever CPU it is sent to.
  for (const OwnGroup& own : state.groups) lowerThreadsOf(hierarchy, own.group);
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

  disableCpusets(hierarchy, journal);
  restoreAffinities(state);
  state.affinities.clear();
  std::erase_if(state.clients, [](const SavedClient& client) { return !needsRemembering(client); });
  journal.trySave();
  return state.groups.empty();
}

}  // namespace weft::arbiter
