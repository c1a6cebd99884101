#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cores/core_manager.h"
#include "cores/monitor.h"
#include "diag/overflow_handler.h"
#include "diag/stall_reporter.h"
#include "diag/tracer.h"
#include "io/blocking_calls.h"
#include "sched/creation_waits.h"
#include "weft/config.h"

namespace weft::detail {

// All that one run of the runtime consists of. It puts the parts together, and gives each the
// others that it uses. A Runtime owns it, or a hosting::HostedRun.
class Run {
 public:
  // `config` must be valid. Throws what the constructor of Runtime throws.
  explicit Run(const Config& config, const RunOptions& options = {});
  // Waits for every thread to end. Requires canStop().
  ~Run();

  // False in a forked child, and for a caller that the run would wait for.
  bool canStop() const;

  const Core::Neighbours& parts() const { return neighbours_; }

 private:
  // Makes sure that the process has one run at a time.
  struct Sole {
    Sole();
    ~Sole();
  };

  // Whether some thread may be waiting for a descriptor or for a helper.
  bool awaitsKernel();

  // The parts start in this order, and stop in the reverse.
  const Sole sole_;
  const unsigned epoch_ = processEpoch.load();
  const RunOptions options_;
  const std::optional<OverflowHandler> overflowHandler_;
  const std::shared_ptr<CorePolicy> policy_;
  const std::shared_ptr<arbiter::CoreSource> source_;
  BlockingCalls blockingCalls_;
  Computations computations_{source_->maxCores()};
  RunIo io_;
  ThreadPool pool_;
  CoreTable table_;
  Placer placer_;
  Takeover takeover_{table_, pool_};
  ActivityGate activity_{table_};
  const Core::Neighbours neighbours_{table_, placer_,   pool_,        takeover_,
                                     io_,    activity_, computations_};
  const std::vector<std::unique_ptr<Core>> cores_;
  const std::unique_ptr<Tracer> tracer_;
  CoreManager manager_;
  CreationWaits creationWaits_{table_, placer_, pool_, manager_, [this] { return awaitsKernel(); }};
  StallReporter stallReporter_;
  Monitor monitor_{neighbours_, manager_, stallReporter_, options_};
};

}  // namespace weft::detail
