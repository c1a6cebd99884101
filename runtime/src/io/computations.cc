#include "io/computations.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "io/blocking_calls.h"
#include "sched/run_ref.h"
#include "support/cpu_list.h"
#include "support/cpu_quota.h"
#include "support/refusals.h"
#include "weft/blocking_call.h"
#include "weft/computation.h"

namespace weft::detail {
namespace {

int countHelpers(int grantableCores) {
  // The CPUs that the arbiter has dedicated for the moment are missing from the affinity.
  const int cpus = std::max(static_cast<int>(support::getAffinity().size()), grantableCores);
  // Idle priority does not count within a CPU quota. Helpers that used it up would stop the whole
  // process until the next period, so they leave a CPU's worth.
  const double quota = support::cpuQuotaOf("self").value_or(cpus);
  return quota < cpus ? std::max(static_cast<int>(quota) - 1, 1) : cpus;
}

}  // namespace

Computations::~Computations() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notifyAll();
  for (std::thread& helper : helpers_) helper.join();
}

void Computations::run(void (*function)(void*), void* argument) {
  Call call{function, argument};
  {
    const std::lock_guard lock(mutex_);
    // A thread that was started from here would inherit this core's CPU.
    if (helpers_.empty()) weft::runBlocking([this] { startHelpers(); });
    calls_.push_back(&call);
  }
  underWay_.fetch_add(1, std::memory_order_relaxed);
  changed_.notifyOne();
  call.done.wait();
  underWay_.fetch_sub(1, std::memory_order_relaxed);
}

void Computations::startHelpers() {
  const std::size_t wanted = countHelpers(grantableCores_);
  helpers_.reserve(wanted);
  try {
    while (helpers_.size() < wanted) {
      helpers_.push_back(support::startThread(&Computations::serve, this));
    }
  } catch (const std::system_error& error) {
    if (helpers_.empty()) throw;
    std::fprintf(stderr, "weft: only %zu computations can run at once: %s\n", helpers_.size(),
                 error.what());
  }
}

void Computations::serve() {
  ::pthread_setname_np(::pthread_self(), "weft-compute");
  markCallerAsHelper();
  const sched_param none{};
  ::sched_setscheduler(0, SCHED_IDLE, &none);
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || !calls_.empty(); });
    if (calls_.empty()) return;
    Call& call = *calls_.front();
    calls_.pop_front();
    lock.unlock();
    call.function(call.argument);
    call.done.done();
  }
}

void runComputation(void (*call)(void*), void* argument) {
  if (Dispatcher::current() != nullptr) {
    RunPart<Computations>::get().run(call, argument);
  } else {
    call(argument);
  }
}

}  // namespace weft::detail
