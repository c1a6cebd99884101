#include "daemon/affinities.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <sstream>

namespace weft::arbiter {
namespace {

bool kernelForgetsAffinity() {
  utsname system{};
  ::uname(&system);
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(system.release) >> version.first >> dot >> version.second;
  return version < std::pair(6, 2);
}

}  // namespace

void rememberAffinities(pid_t pid, const CpuList& cpus, SavedState& state) {
  static const bool needed = kernelForgetsAffinity();
  if (!needed) return;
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

void rememberAllAffinities(const CpuList& cpus, SavedState& state) {
  for (const pid_t pid : numberedEntries("/proc")) {
    if (pid != ::getpid()) rememberAffinities(pid, cpus, state);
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
