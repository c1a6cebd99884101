// The calls with which a server limits itself in ways that would also limit Weft's own threads.

#include "host/interpose/limits.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "host/interpose/wrapping.h"
#include "host/launch/self_launch.h"
#include "host/launch/settings.h"
#include "host/supervise/hosting_state.h"
#include "host/supervise/own_threads.h"
#include "host/supervise/spare_threads.h"
#include "host/worker/workers.h"

namespace weft::host {

void beforeLimit(int resource, const rlimit* limit) {
  // The supervisor, the arbiter's client, the monitor, two cores without a grant, the status file
  // and the trace.
  constexpr int kBesidesCores = 7;
  if (resource != RLIMIT_NPROC || limit == nullptr || limit->rlim_cur > 1) return;
  returnToKernelThread(Departure::kThread);
  if (hasHostingEnded() || !Workers::all().isOwnProcess()) return;
  const int useful = std::max(static_cast<int>(std::bit_ceil<unsigned>(Workers::all().threads())),
                              settings().config.minCores);
  addSpareThreads(kBesidesCores + std::min(useful, static_cast<int>(ownCpus().size())));
}

namespace {

void beforeSetrlimit(const long* arguments) {
  beforeLimit(static_cast<int>(arguments[0]), reinterpret_cast<const rlimit*>(arguments[1]));
}

void beforePrlimit(const long* arguments) {
  const auto process = static_cast<pid_t>(arguments[0]);
  if (process == 0 || process == ::getpid()) beforeSetrlimit(arguments + 1);
}

void beforeLockingMemory(const long* arguments) {
  if ((arguments[0] & MCL_FUTURE) != 0) noteLockedMemory();
}

}  // namespace
}  // namespace weft::host

// descriptors.cc has setrlimit().
WEFT_REDIRECT(setrlimit64, weft::host::beforeSetrlimit)
WEFT_REDIRECT(prlimit, weft::host::beforePrlimit)
WEFT_REDIRECT(prlimit64, weft::host::beforePrlimit)
WEFT_REDIRECT(mlockall, weft::host::beforeLockingMemory)
