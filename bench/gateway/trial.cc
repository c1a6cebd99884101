#include "trial.h"

#include <stdexcept>

#include "testbed/batch_job.h"
#include "testbed/gateway_parts.h"
#include "testbed/load_generator.h"
#include "testbed/scoped_arbiter.h"

namespace weft::bench {
namespace {

constexpr int kCaches = 3;

// Long enough to fill the pools of connections, for Weft to be granted a core, and for Go's heap to
// have been touched.
constexpr auto kWarmUp = std::chrono::milliseconds(500);

// The deadline is so late that a slow reply shows as latency, and not as an error.
const CommandLine kDeadlineAndHedgeMs = {"10000", "5"};

CommandLine pinnedTo(const support::CpuList& cpus) {
  return {"taskset", "--cpu-list", support::formatCpuList(cpus)};
}

std::string onLoopback(int port) { return "127.0.0.1:" + std::to_string(port); }

}  // namespace

GatewayBackends::GatewayBackends(const support::CpuList& cpus, const Workload& workload) {
  // They run only in answer to the load, which ends by itself.
  CommandLine launcher = pinnedTo(cpus);
  if (mayUseRealTime()) launcher = launcher + CommandLine{"chrt", "--fifo", "1"};
  redis_.emplace(Redis::Options{.launcher = launcher});
  for (int count = 0; count < kCaches; ++count) {
    // A change of user would cancel the signal that ends memcached if this process is killed.
    caches_.emplace_back(Memcached::Options{
        .launcher = launcher,
        .arguments = {"-t", std::to_string(cpus.size()), "-c", std::to_string(1024 * cpus.size())},
        .user = "root"});
    storeGatewayParts(caches_.back().port(), workload);
  }
}

CommandLine GatewayBackends::addresses() const {
  CommandLine all{onLoopback(redis_->port())};
  for (const Memcached& cache : caches_) all.push_back(onLoopback(cache.port()));
  return all;
}

void GatewayBackends::forgetViews() const { redis_->ask("FLUSHALL"); }

GatewayFigures runGatewayTrial(const GatewaySetup& setup, const GatewayBackends& backends,
                               const CpuSplit& cpus, const Workload& workload, LoadStep load) {
  backends.forgetViews();
  std::optional<ScopedArbiter> arbiter;
  CommandLine launcher = pinnedTo(cpus.server);
  if (setup.isWeft) {
    arbiter.emplace(ScopedArbiter::granting(cpus.server));
    launcher = {"env", "WEFT_SOCKET=" + arbiter->socket(), "WEFT_MODE=auto",
                "WEFT_MAX_CORES=" + std::to_string(cpus.server.size())};
  }
  support::ChildProcess gateway(launcher + CommandLine{setup.program, onLoopback(0)} +
                                backends.addresses() + kDeadlineAndHedgeMs);
  LoadGenerator generator(awaitPort(gateway, setup.name), workload, cpus.clients, kLoadPriority);
  std::optional<BatchJob> job;
  if (setup.hasBatchJob) {
    job.emplace(arbiter ? arbiter->command("batch") : CommandLine{},
                static_cast<int>(cpus.all().size()));
  }

  GatewayFigures figures;
  {
    const ScopedPlacement observer({.cpu = cpus.clients[0], .realTimePriority = kObserverPriority});
    generator.run({{load.rate, kWarmUp}}).requireCorrect();
    const std::uint64_t productsBefore = job ? job->products() : 0;
    const StealMeter steal;
    const CpuMeter cpu(gateway.pid());
    const LoadResult replies = generator.run({load});
    figures.cpuUsPerRequest = 1e6 * cpu.used().count() / static_cast<double>(replies.correct());
    if (job) {
      figures.batchPerSecond =
          static_cast<double>(job->products() - productsBefore) / cpu.elapsed().count();
    }
    figures.steal = steal.read();
    figures.p50Us = median(replies.requireCorrect().latenciesUs);
    figures.p99Us = percentile(replies.latenciesUs, 99);
  }

  job.reset();
  if (const int status = gateway.stop(); status != 0) {
    throw std::runtime_error(setup.name + " ended with status " + std::to_string(status) +
                             " after SIGTERM: " + gateway.errors());
  }
  return figures;
}

}  // namespace weft::bench
