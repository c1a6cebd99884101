// The daemon's isolation on a fake cgroup tree, in each arrangement of cpusets.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/isolate/choose_isolation.h"
#include "daemon/isolate/restore.h"
#include "fake_hierarchy.h"
#include "testbed/temporary_directory.h"

namespace weft::arbiter {

inline const CpuList kAll = {0, 1, 2, 3};
inline const CpuList kUnmanaged = {0, 1};
// Above the kernel's limit.
inline constexpr pid_t kNoSuchProcess = 5'000'000;

struct Arrangement {
  const char* name;
  int version;
  const char* scope;
  bool underSystemd;
};

inline constexpr Arrangement kScopeOnV1{"ScopeOnV1", 1, "demo", true};
inline constexpr Arrangement kScopeOnV2{"ScopeOnV2", 2, "demo", true};
inline constexpr Arrangement kV1{"V1", 1, "", true};
inline constexpr Arrangement kV2{"V2", 2, "", false};
inline constexpr Arrangement kSystemd{"Systemd", 2, "", true};

// A machine with an application and one other process, each in a cgroup of its own.
struct Machine {
  explicit Machine(const Arrangement& chosen, bool isMountedWithOthers = false)
      : arrangement(chosen), tree(folder.file("cgroup"), chosen.version, isMountedWithOthers) {
    journal.emplace(arrangement.scope, folder.path());
    tree.addGroup(appOrigin);
    tree.place(app, appOrigin);
    tree.addGroup(otherOrigin);
    tree.place(other, otherOrigin);
  }

  // Starts the daemon's isolation, and has it empty CPUs 2 and 3.
  void start() {
    isolation = chooseIsolation(tree, *journal, arrangement.scope, arrangement.underSystemd);
    const CpuList usable = tree.usableCpus();
    isolation->cpusets().setMachine(usable, {0});
    audit();
    setUnmanaged(common(kUnmanaged, usable));
  }

  void setUnmanaged(const CpuList& unmanaged) const {
    isolation->setUnmanaged(unmanaged);
    isolation->followers().catchUp();
  }

  Findings audit() const {
    Findings findings;
    isolation->audit(/*thorough=*/true, findings);
    return findings;
  }

  std::string addApp() const { return isolation->addApp(app); }

  // Undoes everything from the saved file alone, as the next start after a crash does.
  bool crashAndRestore() {
    isolation.reset();
    journal.reset();
    return restore(tree, journal.emplace(arrangement.scope, folder.path()));
  }

  // The daemon takes a task that /proc does not list for a kernel thread, so these two are real.
  const pid_t app = ::getpid();
  const pid_t other = ::getppid();
  const std::string appOrigin = "/weft.slice/cache.service";
  const std::string otherOrigin = "/system.slice/job.service";
  const Arrangement arrangement;
  testbed::TemporaryDirectory folder;
  FakeHierarchy tree;
  std::optional<Journal> journal;
  std::unique_ptr<Isolation> isolation;
};

template <typename Action>
testing::AssertionResult failsWith(const std::string& part, Action action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return testing::AssertionResult(std::string(error.what()).find(part) != std::string::npos)
           << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

inline bool anyMentions(const std::vector<std::string>& lines, const std::string& part) {
  return std::ranges::any_of(lines,
                             [&](auto& line) { return line.find(part) != std::string::npos; });
}

}  // namespace weft::arbiter
