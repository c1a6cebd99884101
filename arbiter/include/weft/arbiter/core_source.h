// What an application sees of whoever hands out cores.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace weft::arbiter {

// Priorities run from 0, which is served first, to kPriorities - 1.
inline constexpr int kPriorities = 8;

// The priority of an application that names none.
inline constexpr int kDefaultPriority = 4;

// All that a process wants at present. A "core" is one hardware thread.
struct CoreRequest {
  std::array<std::uint32_t, kPriorities> coresByPriority{};
  // Never share a physical core with another application.
  bool noSharedCores = false;
  // Keep all granted cores on one NUMA node.
  bool singleNUMAOnly = false;
  // Ask that each core be lent instead of emptied. Other processes then run there whenever the
  // thread sleeps. It has no effect together with noSharedCores.
  bool lend = false;
  // At index n, how many of the cores should be on NUMA node n, as far as it has any to give.
  // It covers nodes 0 to 63, and has no effect together with noSharedCores or singleNUMAOnly.
  std::vector<std::uint32_t> coresByNode;

  bool operator==(const CoreRequest&) const = default;
};

// A core that the calling kernel thread now runs on.
struct Grant {
  // -1 if the thread is not tied to one.
  int cpu = -1;
  // False if other processes may run there too.
  bool exclusive = true;
  // The thread runs ahead of the others there, and must sleep when it has nothing to
  // do.
  bool lent = false;
  // Tells apart the grants that the process holds at one time.
  int id = 0;
};

// What a process has done since it got its CoreSource. Each time is a sum over its kernel threads.
struct Load {
  // Time on granted cores.
  std::chrono::nanoseconds heldTime{};
  // Time spent on work, with or without a core.
  std::chrono::nanoseconds busyTime{};
  // Busy time, multiplied by the number of tasks that were running or ready to.
  std::chrono::nanoseconds runnableTime{};
  // How many more cores it would ask for at present, but for maxCores() or a limit of its own.
  int coresBeyondRequest = 0;
};

// Hands cores to the kernel threads of one process. Every function is thread-safe.
//
// Each kernel thread that is to run on a core of its own repeats this:
//
//   while (source.blockUntilCoreAvailable()) {
//     while (!source.mustReleaseCore()) work();
//   }
class CoreSource {
 public:
  virtual ~CoreSource() = default;

  // The most cores that this process could ever hold.
  virtual int maxCores() const = 0;

  // Replaces the process's request, without waiting for the outcome. Asking for more than
  // maxCores() is no error. A smaller request makes mustReleaseCore() true for the surplus.
  virtual void setRequestedCores(const CoreRequest& request) = 0;

  // Marks a grant that is still held as one to keep, or no longer. When the process must give up
  // cores, the others go first if they will do as well. The mark ends with the grant.
  virtual void keepCore(const Grant& /*grant*/, bool /*keep*/) {}

  // Optional, for `weft status` and its like; it changes no grant and wakes nobody. Call it several
  // times a second while the process works or holds a core, and once more before it rests.
  virtual void reportLoad(const Load& /*load*/) {}

  // Gives up the calling thread's core, if it has one, and sleeps until it is granted one.
  // Returns nothing after shutdown(), with the thread back on the process's ordinary CPUs.
  virtual std::optional<Grant> blockUntilCoreAvailable() = 0;

  // True when the calling thread's core is wanted back, or is lost. It makes no system call and
  // takes no lock, so it suits a polling loop.
  virtual bool mustReleaseCore() const noexcept = 0;

  // Ends all grants for good: mustReleaseCore() turns true and blocked threads return. Join them
  // before destroying this object.
  virtual void shutdown() noexcept = 0;
};

}  // namespace weft::arbiter
