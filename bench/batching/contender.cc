#include "batching/contender.h"

#include <algorithm>
#include <stdexcept>

#include "batching/worker_thread.h"
#include "memcached/two_cpus.h"
#include "testbed/cpu_time.h"
#include "testbed/processes.h"

namespace weft::bench::batching {
namespace {

constexpr auto kWarmUp = std::chrono::milliseconds(15);

// The kernel adds up another process's CPU time only at a tick, or when a thread goes to sleep. A
// server has gone to sleep this long after its last reply.
constexpr auto kSettling = std::chrono::milliseconds(1);

Testbed::Options optionsFor(const Case& chosen, Variant variant) {
  Testbed::Options options{
      .server = variant == kStock ? Server::kStock : Server::kWeft,
      .workload = {.protocol = chosen.protocol},
      .holdsCores = true,
      .environment = {variant == kNotHolding ? "WEFT_HOLD_WRITES=never" : "WEFT_HOLD_WRITES=auto"}};
  if (variant == kStock) options.workers = static_cast<int>(options.cpus.server.size());
  // Under a saturating load, the testbed's own generator only stores the keys.
  if (chosen.goal == Case::Goal::kLatency) options.workload.connections = chosen.connections;
  if (chosen.goal == Case::Goal::kOwnCoreCpuTime) {
    // An arbiter never grants all of a machine's CPUs, so with two it could not grant both.
    if (variant != kStock) options.server = Server::kWeftWithoutArbiter;
    options.cpus.server = twoServerCpus(options.cpus);
    options.holdsCores = false;
    // Without held writes, a second core would have no replies to send.
    options.runFlags = {variant == kHolding ? "--min_cores=2" : "--min_cores=1", "--max_cores=2"};
  }
  return options;
}

}  // namespace

Contender::Contender(const Case& chosen, Variant variant)
    : case_(chosen), variant_(variant), testbed_(optionsFor(chosen, variant)) {
  if (chosen.goal == Case::Goal::kLatency) return;
  const auto cores = chosen.protocol == Protocol::kRedis ? 1 : testbed_.cpus().server.size();
  const auto each = chosen.connections * cores / testbed_.cpus().clients.size();
  clients_.emplace(testbed_, SaturatingLoad::Shape{.connections = std::max<std::uint32_t>(each, 1),
                                                   .depth = chosen.depth});
}

void Contender::takeTurn(Clock::duration length, Figures& figures) {
  if (case_.goal == Case::Goal::kLatency) return measureLatency(length, figures);
  if (case_.goal == Case::Goal::kOwnCoreCpuTime) return saturateTwoCores(length, figures);
  clients_->run(kWarmUp);
  sleepFor(kSettling);
  saturate(length, figures);
}

void Contender::measureLatency(Clock::duration length, Figures& figures) {
  testbed_.load().run({{kLightRate, kWarmUp}}).requireCorrect();
  const auto result = testbed_.load().run({{kLightRate, length}}).requireCorrect();
  figures.p50Us.push_back(median(result.latenciesUs));
  figures.p99Us.push_back(percentile(result.latenciesUs, 99));
}

double Contender::saturate(Clock::duration length, Figures& figures) {
  const CpuMeter meter(testbed_.serverPid());
  const auto tally = clients_->run(length);
  sleepFor(kSettling);
  const Seconds used = meter.used();
  const auto cores = case_.protocol == Protocol::kRedis ? 1 : testbed_.cpus().server.size();
  figures.requestsPerSecond.push_back(tally.answered / tally.elapsed.count());
  figures.cpuUs.push_back(1e6 * used.count() / tally.answered);
  figures.serverBusyPercent.push_back(100 * (used / tally.elapsed) / static_cast<double>(cores));
  figures.clientsBusyPercent.push_back(tally.busyPercent);
  return tally.answered;
}

void Contender::saturateTwoCores(Clock::duration length, Figures& figures) {
  const pid_t server = testbed_.serverPid();
  clients_->run(kWarmUp);
  const pid_t worker = findWorkerThread(testbed_.redis());
  if (variant_ != kStock && worker == server) {
    throw std::runtime_error("Redis is not hosted: " + testbed_.redis().process().errors());
  }
  // The embedded allocator pins nothing, so this stands in for the arbiter.
  const auto& cpus = testbed_.cpus().server;
  for (const pid_t thread : threadsOf(server)) {
    support::setAffinity({thread == worker ? cpus.back() : cpus.front()}, thread);
  }
  clients_->run(kWarmUp);
  sleepFor(kSettling);

  const Seconds before = cpuTimeByThread(server)[worker];
  const double answered = saturate(length, figures);
  const Seconds used = cpuTimeByThread(server)[worker] - before;
  // If the worker has changed cores, neither was its own, and all of the time counts.
  const bool stayed = findWorkerThread(testbed_.redis()) == worker;
  figures.ownCoreCpuUs.push_back(stayed ? 1e6 * used.count() / answered : figures.cpuUs.back());
}

}  // namespace weft::bench::batching
