#include "embedded_allocator.h"

#include <sched.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <sstream>
#include <utility>

#include "support/cpu_list.h"
#include "support/files.h"

namespace weft::detail {
namespace {

constexpr int kNoGrant = -1;
constexpr long kNoQuota = std::numeric_limits<long>::max();

[[gnu::tls_model("initial-exec")]] thread_local int grantOfThisThread = kNoGrant;

// Whole CPUs that the group in `folder` may use. Both "max" and -1 mean that there is no quota.
long quotaOf(const std::string& folder) {
  const auto read = [&](const char* name) { return support::readFile(folder + name).value_or(""); };
  std::istringstream text(read("/cpu.max") + read("/cpu.cfs_quota_us") +
                          read("/cpu.cfs_period_us"));
  long quota = 0;
  long period = 0;
  return text >> quota >> period && quota > 0 && period > 0 ? quota / period : kNoQuota;
}

}  // namespace

int usableCpus(const std::string& root) {
  long cpus = std::ssize(support::getAffinity());
  // Each line is "id:controllers:path", with no controllers for cgroup v2.
  std::istringstream groups(support::readFile(root + "/proc/self/cgroup").value_or(""));
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Up to the top of the mount, which in a container is the container's own group.
    for (;; path.resize(path.rfind('/'))) {
      cpus = std::min(cpus, quotaOf(mount + path));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return static_cast<int>(cpus);
}

void EmbeddedAllocator::setRequestedCores(const arbiter::CoreRequest& request) {
  const auto& counts = request.coresByPriority;
  const long total = std::accumulate(counts.begin(), counts.end(), 0L);
  const std::lock_guard lock(mutex_);
  if (shutDown_) return;
  wanted_.store(static_cast<int>(std::min<long>(total, cores_)), std::memory_order_relaxed);
  changed_.notify_all();
}

std::optional<arbiter::Grant> EmbeddedAllocator::blockUntilCoreAvailable() {
  std::unique_lock lock(mutex_);
  if (grantOfThisThread != kNoGrant) granted_[std::exchange(grantOfThisThread, kNoGrant)] = false;
  for (; !shutDown_; changed_.wait(lock)) {
    const auto free = std::find(granted_.begin(), granted_.end(), false) - granted_.begin();
    if (free < wanted_.load(std::memory_order_relaxed)) {
      granted_[free] = true;
      grantOfThisThread = static_cast<int>(free);
      return arbiter::Grant{.cpu = ::sched_getcpu(), .exclusive = false};
    }
  }
  return std::nullopt;
}

bool EmbeddedAllocator::mustReleaseCore() const noexcept {
  return grantOfThisThread >= wanted_.load(std::memory_order_relaxed);
}

void EmbeddedAllocator::shutdown() noexcept {
  const std::lock_guard lock(mutex_);
  shutDown_ = true;
  wanted_.store(0, std::memory_order_relaxed);
  changed_.notify_all();
}

}  // namespace weft::detail
