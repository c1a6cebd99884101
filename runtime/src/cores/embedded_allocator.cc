#include "cores/embedded_allocator.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/cpu_list.h"
#include "support/cpu_quota.h"

namespace weft::detail {
namespace {

constexpr int kNoGrant = -1;

[[gnu::tls_model("initial-exec")]] thread_local int grantOfThisThread = kNoGrant;

}  // namespace

int usableCpus(const std::string& root) {
  const auto cpus = static_cast<double>(support::getAffinity().size());
  return static_cast<int>(std::min(cpus, support::cpuQuotaOf("self", root).value_or(cpus)));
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
