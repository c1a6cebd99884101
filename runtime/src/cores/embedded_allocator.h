#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <vector>

#include "os/machine.h"
#include "weft/arbiter/core_source.h"

namespace weft::detail {

// How many CPUs the process can keep busy: those of its affinity, within the CPU quota of its
// cgroups. /proc and the cgroup mounts are looked up under `root`.
int usableCpus(const std::string& root = "");

// Stands in for the arbiter where there is none. The Runtime owns it, and any thread may call it.
// It grants what is asked for, up to `cores`, and pins nothing: the kernel spreads busy threads
// over the CPUs that the process is allowed, beside whatever else runs there, and no thread or
// child process inherits a narrowed affinity.
class EmbeddedAllocator final : public arbiter::CoreSource {
 public:
  explicit EmbeddedAllocator(int cores) : grants_(cores) {}

  int maxCores() const override { return static_cast<int>(grants_.size()); }
  void setRequestedCores(const arbiter::CoreRequest& request) override;
  void keepCore(const arbiter::Grant& grant, bool keep) override;
  std::optional<arbiter::Grant> blockUntilCoreAvailable() override;
  bool mustReleaseCore() const noexcept override;
  void shutdown() noexcept override;

 private:
  // A grant, at the index of its id.
  struct alignas(kCacheLinePair) GrantState {
    bool taken = false;
    bool kept = false;
    // Written under the mutex; polled without it, and it orders nothing else.
    std::atomic<bool> wantedBack{false};
  };

  int countGrants(bool includingWantedBack) const;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<GrantState> grants_;
  int wanted_ = 0;
  bool lend_ = false;
  bool shutDown_ = false;
};

}  // namespace weft::detail
