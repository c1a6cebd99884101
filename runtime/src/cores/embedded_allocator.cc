#include "cores/embedded_allocator.h"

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

int EmbeddedAllocator::countGrants(bool includingWantedBack) const {
  return static_cast<int>(std::ranges::count_if(grants_, [&](const GrantState& state) {
    return state.taken && (includingWantedBack || !state.wantedBack);
  }));
}

void EmbeddedAllocator::setRequestedCores(const arbiter::CoreRequest& request) {
  const auto& counts = request.coresByPriority;
  const long total = std::accumulate(counts.begin(), counts.end(), 0L);
  const std::lock_guard lock(mutex_);
  wanted_ = static_cast<int>(std::min<long>(total, maxCores()));
  lend_ = request.lend;
  int surplus = countGrants(false) - wanted_;
  for (const bool kept : {false, true}) {
    for (auto state = grants_.rbegin(); state != grants_.rend() && surplus > 0; ++state) {
      if (state->taken && state->kept == kept && !state->wantedBack.exchange(true)) --surplus;
    }
  }
  changed_.notify_all();
}

void EmbeddedAllocator::keepCore(const arbiter::Grant& grant, bool keep) {
  const std::lock_guard lock(mutex_);
  grants_.at(grant.id).kept = keep;
}

std::optional<arbiter::Grant> EmbeddedAllocator::blockUntilCoreAvailable() {
  std::unique_lock lock(mutex_);
  if (grantOfThisThread != kNoGrant)
    grants_[std::exchange(grantOfThisThread, kNoGrant)].taken = false;
  changed_.wait(lock, [&] { return shutDown_ || countGrants(true) < wanted_; });
  if (shutDown_) return std::nullopt;
  const auto state = std::ranges::find(grants_, false, &GrantState::taken);
  state->taken = true;
  state->wantedBack = state->kept = false;
  grantOfThisThread = static_cast<int>(state - grants_.begin());
  return arbiter::Grant{.exclusive = false, .lent = lend_, .id = grantOfThisThread};
}

bool EmbeddedAllocator::mustReleaseCore() const noexcept {
  return grantOfThisThread == kNoGrant ||
         grants_[grantOfThisThread].wantedBack.load(std::memory_order_relaxed);
}

void EmbeddedAllocator::shutdown() noexcept {
  const std::lock_guard lock(mutex_);
  shutDown_ = true;
  for (GrantState& state : grants_) state.wantedBack = true;
  changed_.notify_all();
}

}  // namespace weft::detail
