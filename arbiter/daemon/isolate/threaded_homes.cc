#include "daemon/isolate/threaded_homes.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <stdexcept>

#include "daemon/isolate/enable_cpusets.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {

using support::printable;

ThreadedHomes::ThreadedHomes(const std::string& scope, Cpusets& cpusets, OwnGroups& groups,
                             Journal& journal)
    : unmanagedName_("/unmanaged-" + scope),
      hierarchy_(cpusets.hierarchy()),
      cpusets_(cpusets),
      groups_(groups),
      journal_(journal),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (!inotify_) support::throwErrno("cannot watch cgroups; raise fs.inotify.max_user_instances");
}

std::string ThreadedHomes::homeOf(const std::string& origin) const {
  return groups_.find(origin) != nullptr ? parentOf(origin) : origin;
}

void ThreadedHomes::enter(const std::string& home) {
  if (!without(cpusets_.usable(), hierarchy_.effectiveCpus(home)).empty()) {
    throw std::runtime_error("the process is in the cgroup " + printable(home) +
                             ", which may not use every CPU; lift that limit");
  }
  enableCpusetsAbove(home, hierarchy_, journal_, cpusets_.affinities());
  // Another arbiter may have enabled the controller here. Whichever leaves last disables it.
  homes_.insert(home);
  journal_.state().opened.insert(home);
  journal_.save();
  if (!hierarchy_.giveChildrenCpusets(home)) {
    support::throwErrno("cannot make cpusets in " + printable(home) +
                        "; run the process in a cgroup that has no children");
  }
}

std::string ThreadedHomes::addApp(pid_t pid, const std::string& origin) {
  const std::string home = homeOf(origin);
  std::string group = home + "/app-" + std::to_string(pid);
  groups_.requireApart(group);
  try {
    enter(home);
    groups_.addApp(group, pid, origin, /*threaded=*/true);
  } catch (...) {
    groups_.removeApp(group);
    tidy();
    throw;
  }
  return group;
}

void ThreadedHomes::addUnmanaged(pid_t pid, const std::string& origin) {
  const std::string home = homeOf(origin);
  const std::string group = home + unmanagedName_;
  groups_.requireApart(group);
  // The home may have been replaced by another of the same name.
  if (hierarchy_.inode(group) == 0) groups_.remove(group);
  try {
    if (groups_.find(group) == nullptr || groups_.isLeftover(group)) {
      enter(home);
      groups_.record({group, home});
      cpusets_.make(group, Cpuset::Role::kBatch, /*threaded=*/true);
      // This keeps systemd from taking the controller away from the home.
      hierarchy_.giveChildrenCpusets(group);
      // The kernel reports here that the last job has ended, and drops the watch with the group.
      ::inotify_add_watch(inotify_.get(), hierarchy_.path(group, "cgroup.events").c_str(),
                          IN_MODIFY);
    }
    groups_.moveIn(pid, group);
  } catch (...) {
    tidy();
    throw;
  }
}

void ThreadedHomes::tidy() {
  for (char events[4096]; ::read(inotify_.get(), events, sizeof events) > 0;) continue;
  const auto closed = std::erase_if(homes_, [&](const std::string& home) {
    groups_.removeIfUnused(home + unmanagedName_);
    const auto isInHome = [&](const OwnGroup& own) { return parentOf(own.group) == home; };
    if (std::ranges::any_of(journal_.state().groups, isInHome)) return false;
    disableUnusedCpusets(home, hierarchy_, cpusets_.affinities());
    journal_.state().opened.erase(home);
    return true;
  });
  if (closed > 0) journal_.trySave();
}

}  // namespace weft::arbiter
