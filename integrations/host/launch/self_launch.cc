#include "host/launch/self_launch.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "arbiter/control.h"
#include "host/launch/own_cpus.h"
#include "host/launch/settings.h"

namespace weft::host {
namespace {

using support::CpuList;

// Threads that race each work the value out, and the first result counts. It is never destroyed.
template <typename Value, typename Make>
const Value& once(std::atomic<const Value*>& kept, Make make) {
  const Value* known = kept.load();
  if (known != nullptr) return *known;
  const auto* const made = new Value(make());
  if (kept.compare_exchange_strong(known, made)) return *made;
  delete made;
  return *known;
}

// Without `weft run`, nobody has tried the filter, and many filters kill for these calls.
FilterFindings assumeFilter() {
  const bool isFree = !isFiltered();
  return {.mayTuneScheduler = isFree, .mayTryIoUring = isFree || settings().commandPid != 0};
}

bool mayAskArbiter() {
  return settings().isInContainer() && !settings().wantsNoArbiter() && ownFilter().obstacle.empty();
}

CpuList askForCpus() try {
  const CpuList& atStart = settings().cpus;
  if (std::ssize(atStart) >= ::sysconf(_SC_NPROCESSORS_ONLN) || !mayAskArbiter()) return atStart;
  const arbiter::Status status = arbiter::queryStatus(settings().socket(), kPatienceAtStart);
  const CpuList all = cpusOf(status);
  // The arbiter may have emptied or given back cores since the start.
  const bool isArbitersDoing = std::ranges::includes(atStart, status.unmanagedCpus) ||
                               std::ranges::includes(support::getAffinity(), status.unmanagedCpus);
  return isArbitersDoing && std::ranges::includes(all, atStart) ? all : atStart;
} catch (const std::runtime_error&) {
  return settings().cpus;
}

}  // namespace

const FilterFindings& ownFilter() {
  static constinit std::atomic<const FilterFindings*> kept = nullptr;
  return once(kept, [] {
    if (!settings().isInContainer() && !settings().hasNewFilter) return assumeFilter();
    return probeFilter(
        {.isContainers = settings().isInContainer(), .wantsIoUring = settings().config.ioUring});
  });
}

const CpuList& ownCpus() {
  static constinit std::atomic<const CpuList*> kept = nullptr;
  // The wrapper of sched_getaffinity() calls this, and is called from here.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool isAsking = false;
  if (!settings().isInContainer()) return settings().cpus;
  if (static const auto* const none = new CpuList; isAsking) return *none;
  return once(kept, [] {
    isAsking = true;
    CpuList cpus = askForCpus();
    isAsking = false;
    return cpus;
  });
}

std::optional<int> allowedCores() try {
  if (!mayAskArbiter()) return std::nullopt;
  arbiter::ServerLink link(settings().connect(), settings().socket());
  link.send({.group = settings().group, .whyUnhosted = "it is starting"});
  pollfd answer{.fd = link.fd(), .events = POLLIN};
  ::poll(&answer, 1, static_cast<int>(kPatienceAtStart.count()));
  const auto orders = link.receive();
  return orders ? std::optional(orders->allowedCores) : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace weft::host
