#include "daemon/isolate/affinities.h"

#include <unistd.h>

#include <algorithm>

namespace weft::arbiter {

void rememberAffinities(const Hierarchy& hierarchy, pid_t pid, const CpuList& cpus,
                        SavedState& state) {
  if (!hierarchy.erasesAffinities()) return;
  for (const pid_t tid : numberedEntries("/proc/" + std::to_string(pid) + "/task")) {
    const CpuList affinity = support::getAffinity(tid);
    if (affinity.empty() || without(cpus, affinity).empty()) continue;
    const auto thread = identifyTask(tid);
    if (!thread) continue;
    std::erase_if(state.affinities, [&](const SavedAffinity& saved) {
      return saved.thread.id == tid && saved.thread != *thread;
    });
    if (std::none_of(state.affinities.begin(), state.affinities.end(),
                     [&](const SavedAffinity& saved) { return saved.thread == *thread; })) {
      state.affinities.push_back({*thread, support::formatCpuList(affinity)});
    }
  }
}

void rememberAllAffinities(const Hierarchy& hierarchy, const CpuList& cpus, SavedState& state) {
  for (const pid_t pid : numberedEntries("/proc")) {
    if (pid != ::getpid()) rememberAffinities(hierarchy, pid, cpus, state);
  }
}

void restoreAffinities(const SavedState& state) {
  for (const auto& [thread, text] : state.affinities) {
    const auto cpus = support::parseCpuList(text);
    if (cpus && identifyTask(thread.id) == thread &&
        without(*cpus, support::getAffinity(thread.id)).empty()) {
      support::setAffinity(*cpus, thread.id);
    }
  }
}

}  // namespace weft::arbiter
