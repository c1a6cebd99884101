// The parts of hosting.h that concern the process and not one thread.

#include "assembly/run.h"
#include "assembly/settings.h"
#include "hosting/hosting.h"
#include "os/fork_registry.h"
#include "raw_signals.h"
#include "sched/run_ref.h"
#include "send_rings.h"

namespace weft::hosting {
namespace {

// A core keeps the alternate stack of the last thread that it ran, after that thread has left or
// even ended. A change of credentials makes every kernel thread run a handler of the C library's at
// the same moment, so that handler must use each kernel thread's present stack instead.
void keepCredentialChangesOffSignalStacks() {
  KernelAction action = actionOf(kCredentialsSignal);
  action.flags &= ~static_cast<unsigned long>(SA_ONSTACK);
  setAction(kCredentialsSignal, action);
}

std::unique_ptr<detail::Run> startRun(Config& config, const HostedRun::Options& options) {
  detail::validate(config);
  config.coreSource = detail::openCoreSource(config, options.connection);
  // An adopted thread has its own stack, and the server its own handlers for faults.
  return std::make_unique<detail::Run>(config,
                                       detail::RunOptions{.catchesOverflows = false,
                                                          .tunesScheduler = options.tunesScheduler,
                                                          .onLongTurn = options.onLongTurn,
                                                          .longTurn = options.longTurn,
                                                          .onTick = options.onTick});
}

}  // namespace

void validate(const Config& config) { detail::validate(config); }

void atForkInChild(void (*action)()) noexcept {
  detail::atForkInChild(detail::ForkStep::kHost, action);
}

HostedRun::HostedRun(Config config, const Options& options) : run_(startRun(config, options)) {
  // The C library has installed that handler by the time that the process has a second thread.
  keepCredentialChangesOffSignalStacks();
  const int error = config.ioUring ? SendRings::probe() : ENOSYS;
  if (config.ioUring) run_->parts().io.onRingTried(error);
  rings_ = std::make_unique<SendRings>(error == 0 ? run_->parts().cores.maxCores() + 1 : 0);
  detail::RunPart<SendRings>::set(*rings_);
}

HostedRun::~HostedRun() = default;

void HostedRun::evacuate() {
  const auto& parts = run_->parts();
  parts.placer.divertAdoptedThreads(true);
  for (detail::Dispatcher* core : parts.cores.all()) {
    if (core->slots().state().count() <= 1) continue;
    parts.takeover.moveThreadsFrom(*core, core->dispatchLock().activity(), nullptr);
  }
  parts.placer.drainBacklog(parts.placer.slotlessOf(kDefaultClass));
}

void HostedRun::endEvacuation() { run_->parts().placer.divertAdoptedThreads(false); }

}  // namespace weft::hosting
