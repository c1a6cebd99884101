// Puts the parts of the runtime together, and gives each the others that it uses.

#include "weft/runtime.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "assembly/settings.h"
#include "cores/core_manager.h"
#include "cores/monitor.h"
#include "diag/debug_layout.h"
#include "diag/overflow_handler.h"
#include "diag/stall_reporter.h"
#include "diag/tracer.h"
#include "io/blocking_calls.h"
#include "os/fork_registry.h"
#include "sched/run_ref.h"
#include "sched/waiting.h"
#include "weft/policies.h"

namespace weft {
namespace {

using namespace detail;

std::atomic<bool> runtimeExists{false};

// Makes sure that the process has one runtime at a time. It is the first part of each.
class SoleRuntime {
 public:
  SoleRuntime() {
    if (runtimeExists.exchange(true)) {
      throw std::logic_error("a Weft runtime is already running in this process; use that one");
    }
    keepForkingThreads();
    atForkInChild(ForkStep::kSoleRuntime, [] { runtimeExists.store(false); });
    completeDebugLayout();
  }
  ~SoleRuntime() { runtimeExists.store(false); }
};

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

// All that one run of the runtime consists of, in the order in which the parts start. They stop in
// the reverse order.
struct Runtime::Parts {
  explicit Parts(const Config& config)
      : policy(config.policy ? config.policy : makeDefaultPolicy()),
        source(openCoreSource(config)),
        blockingCalls(config.maxBlockingCalls),
        io(config.ioUring),
        pool(config.stackSize),
        table(std::min(config.maxCores, source->maxCores())),
        placer(table, *policy, pool),
        tracer(Tracer::start(config, cores)),
        manager(cores, table, placer, activity, *policy, *source, config),
        stallReporter(config) {}

  const SoleRuntime sole;
  const unsigned epoch = processEpoch.load();
  const OverflowHandler overflowHandler;
  const std::shared_ptr<CorePolicy> policy;
  const std::shared_ptr<arbiter::CoreSource> source;
  BlockingCalls blockingCalls;
  RunIo io;
  ThreadPool pool;
  CoreTable table;
  Placer placer;
  Takeover takeover{table, pool};
  ActivityGate activity{table};
  const Core::Neighbours neighbours{table, placer, pool, takeover, io, activity};
  const std::vector<std::unique_ptr<Core>> cores = makeCores(table, neighbours);
  const std::unique_ptr<Tracer> tracer;
  CoreManager manager;
  StallReporter stallReporter;
  Monitor monitor{neighbours, manager, stallReporter};
};

Runtime::Runtime(const Config& config) {
  validate(config);
  parts_ = std::make_unique<Parts>(config);
  RunPart<BlockingCalls>::set(parts_->blockingCalls);
  RunPart<RunIo>::set(parts_->io);
  RunPart<CoreTable>::set(parts_->table);
  RunPart<ExclusiveCores>::set(parts_->manager);
  RunRef::publish(parts_->placer);
}

Runtime::~Runtime() {
  if (parts_->epoch != processEpoch.load() || keepsRuntimeAlive()) {
    [[maybe_unused]] const Parts* abandoned = parts_.release();
    return;
  }
  RunRef::withdraw(parts_->placer);
}

}  // namespace weft
