#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <vector>

#include "weft/arbiter/core_source.h"

namespace weft::detail {

// How many CPUs the process can keep busy: those of its affinity, within the CPU quota of its
// cgroups. /proc and the cgroup mounts are looked up under `root`.
int usableCpus(const std::string& root = "");

// Stands in for the arbiter. It grants what is asked for, up to `cores`, and pins nothing: the
// kernel spreads busy threads over the CPUs that the process is allowed, beside whatever else runs
// there, and no thread or child process inherits a narrowed affinity.
class EmbeddedAllocator final : public arbiter::CoreSource {
 public:
  explicit EmbeddedAllocator(int cores) : cores_(cores) {}

  int maxCores() const override { return cores_; }
  void setRequestedCores(const arbiter::CoreRequest& request) override;
  std::optional<arbiter::Grant> blockUntilCoreAvailable() override;
  bool mustReleaseCore() const noexcept override;
  void shutdown() noexcept override;

 private:
  const int cores_;
  std::mutex mutex_;
  std::condition_variable changed_;
  // Grants are numbered from 0, and those from this number up must be released. Written under the
  // mutex; polled without it, and it orders nothing else.
  std::atomic<int> wanted_{0};
  std::vector<bool> granted_ = std::vector<bool>(cores_);
  bool shutDown_ = false;
};

}  // namespace weft::detail
