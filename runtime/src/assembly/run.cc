#include "assembly/run.h"

#include <algorithm>
#include <stdexcept>

#include "arbiter/io_choice.h"
#include "assembly/settings.h"
#include "diag/debug_layout.h"
#include "os/fork_registry.h"
#include "os/sanitizer_gates.h"
#include "sched/run_ref.h"
#include "sched/sanitized_threads.h"
#include "sched/waiting.h"
#include "weft/policies.h"

namespace weft::detail {
namespace {

std::atomic<bool> runExists{false};

// Makes every core, closed, and enters it in the table.
std::vector<std::unique_ptr<Core>> makeCores(CoreTable& table, const Core::Neighbours& neighbours) {
  std::vector<std::unique_ptr<Core>> cores;
  cores.reserve(table.all().size());
  for (CoreId id = 0; id <= table.maxCores(); ++id) {
    cores.push_back(std::make_unique<Core>(id, neighbours));
  }
  cores.push_back(std::make_unique<Core>(kBackgroundCore, neighbours));
  for (const auto& core : cores) table.add(core->dispatcher());
  return cores;
}

}  // namespace

Run::Sole::Sole() {
  if (runExists.exchange(true)) {
    throw std::logic_error("a Weft runtime is already running in this process; use that one");
  }
  keepForkingThreads();
  atForkInChild(ForkStep::kSoleRuntime, [] { runExists.store(false); });
  completeDebugLayout();
}

Run::Sole::~Sole() { runExists.store(false); }

Run::Run(const Config& config, const RunOptions& options)
    : options_(options),
      overflowHandler_(options.catchesOverflows ? std::make_optional<OverflowHandler>()
                                                : std::nullopt),
      policy_(config.policy ? config.policy : makeDefaultPolicy()),
      source_(openCoreSource(config)),
      blockingCalls_(config.maxBlockingCalls),
      // A sanitizer cannot see what a ring reads and writes.
      io_(config.ioUring && !sanitizerGates.isProgramSanitized()),
      pool_(config.stackSize),
      table_(std::min(config.maxCores, source_->maxCores())),
      placer_(table_, *policy_, pool_),
      cores_(makeCores(table_, neighbours_)),
      tracer_(Tracer::start(config, cores_)),
      manager_(cores_, table_, placer_, activity_, *policy_, *source_, config, options_),
      stallReporter_(config) {
  RunPart<BlockingCalls>::set(blockingCalls_);
  RunPart<Computations>::set(computations_);
  RunPart<RunIo>::set(io_);
  RunPart<CoreTable>::set(table_);
  RunPart<CreationWaits>::set(creationWaits_);
  RunPart<ExclusiveCores>::set(manager_);
  io_.onRingTried = [this](int error) {
    arbiter::reportIoChoice(*source_, arbiter::ioChoiceAfter(error));
  };
  if (!io_.allowsIoUring) arbiter::reportIoChoice(*source_, arbiter::IoChoice::kSwitchedOff);
  RunRef::publish(placer_);
}

Run::~Run() {
  RunRef::withdraw(placer_);
  noteAllThreadsEnded();
}

// Only a creator that is out of stacks asks, so this search saves each wait a shared counter.
bool Run::awaitsKernel() {
  if (blockingCalls_.areUnderWay() || computations_.areUnderWay()) return true;
  for (const Thread* thread = newestRecord.load(); thread != nullptr;
       thread = thread->olderRecord) {
    if (thread->awaitedFd.load(std::memory_order_relaxed) >= 0) return true;
  }
  return false;
}

bool Run::canStop() const { return epoch_ == processEpoch.load() && !keepsRuntimeAlive(); }

}  // namespace weft::detail
