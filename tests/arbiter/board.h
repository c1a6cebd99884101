// The file through which a test steers an arbiter_probe and sees where its threads run. A file
// works across users, namespaces and systemd units.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>

#include "support/error.h"
#include "support/file_descriptor.h"
#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

struct Board {
  static constexpr int kMostThreads = 8;
  static constexpr int kMostCpus = 8192;

  struct Thread {
    std::atomic<pid_t> tid = 0;
    // What it was last granted, until it has seen that it must release it; else -1.
    std::atomic<int> granted = -1;
    // Whether its last grant was of a lent core.
    std::atomic<bool> lent = false;
    // What sched_getcpu() last said.
    std::atomic<int> runsOn = -1;
    // How often a batch job's thread has tried every CPU.
    std::atomic<std::uint64_t> laps = 0;
    // Turns in which it believed itself on its core and was elsewhere.
    std::atomic<std::uint64_t> misplaced = 0;
  };

  // Set before the probe starts.
  struct Setup {
    // An application's threads take cores. A batch job's spin, trying one CPU after another.
    bool batch = false;
    int threads = 1;
    // If not 0, who it becomes before and after it connects.
    uid_t user = 0;
    uid_t laterUser = 0;
    // Try until an arbiter accepts, where otherwise it would exit with the refusal.
    bool insists = false;
    // Start a thread that asks to be protected without a core.
    bool hasSharedThread = false;
  } setup;

  // From the test. `request` is read after `requests` has changed, and cannot carry coresByNode.
  CoreRequest request;
  std::atomic<int> requests = 0;
  std::atomic<bool> ignoresRelease = false;
  // While this is set a batch job sleeps, and a thread on a core naps between its turns.
  std::atomic<bool> rests = false;
  // A thread on a core that does not rest still sleeps for a moment, every 20 ms.
  std::atomic<bool> pausesBriefly = false;
  // For how many of every 20 ms the shared thread spins. At 20 it never sleeps.
  static constexpr int kAlwaysBusy = 20;
  std::atomic<int> sharedBusyMs = 0;
  // The next thread to see this forks a child that sleeps, and clears it.
  std::atomic<bool> forks = false;

  // From the probe. `pid` is set once it is under way.
  std::atomic<pid_t> pid = 0;
  std::atomic<pid_t> child = 0;
  std::atomic<pid_t> sharedTid = 0;
  std::array<Thread, kMostThreads> threads;
  // Where a batch job has run.
  std::array<std::atomic<bool>, kMostCpus> visited{};
};

inline void* mapBoard(const std::string& path) {
  const support::FileDescriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file || ::ftruncate(file.get(), sizeof(Board)) != 0) support::throwErrno(path);
  void* page = ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (page == MAP_FAILED) support::throwErrno(path);
  return page;
}

}  // namespace weft::arbiter
