#include "memcached/saturation.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "bench/progress.h"
#include "testbed/cpu_time.h"

namespace weft::bench {
namespace {

constexpr auto kWarmUp = std::chrono::milliseconds(100);

}  // namespace

SaturatingClients::SaturatingClients(const Testbed& testbed, const SaturatingLoad::Shape& shape)
    : cpus_(testbed.cpus().clients) {
  const auto count = static_cast<std::uint32_t>(cpus_.size());
  for (std::uint32_t index = 0; index < count; ++index) {
    loads_.emplace_back(testbed.port(), testbed.workload(), shape, Shard{index, count});
  }
}

SaturatingClients::Tally SaturatingClients::run(Clock::duration duration) {
  const auto start = Clock::now();
  std::vector<std::future<std::uint64_t>> threads(loads_.size());
  for (std::size_t index = 0; index < loads_.size(); ++index) {
    threads[index] = std::async(std::launch::async, [this, index, end = start + duration] {
      const ScopedPlacement placed({.cpu = cpus_[index]});
      return loads_[index].runWhile([end] { return Clock::now() < end; });
    });
  }
  Tally tally;
  for (auto& thread : threads) tally.answered += static_cast<double>(thread.get());
  tally.elapsed = Clock::now() - start;
  Seconds waited{};
  for (const SaturatingLoad& load : loads_) waited += load.waited();
  tally.busyPercent = 100 * (1 - waited / tally.elapsed / static_cast<double>(loads_.size()));
  return tally;
}

void Saturation::measure(Testbed& testbed, const SaturatingLoad::Shape& shape,
                         Clock::duration length) {
  SaturatingClients clients(testbed, shape);
  clients.run(kWarmUp);
  const CpuMeter server(testbed.serverPid());
  const double answered = clients.run(length).answered;
  requestsPerSecond.push_back(answered / server.elapsed().count());
  cpuUsPerRequest.push_back(1e6 * server.used().count() / answered);
  busyPercent.push_back(server.busyPercent(testbed.cpus().server.size()));
}

double measureLoadCapacity(const Workload& workload, Clock::duration length) {
  showProgress("sizing the load");
  double most = 1;
  for (const Server server : {Server::kStock, Server::kWeftDedicated}) {
    Testbed testbed(
        {.server = server, .workload = workload, .holdsCores = true, .realTimeLoad = false});
    Samples rates;
    for (int run = 0; run < 3; ++run) {
      const auto answered = testbed.load().runClosedLoop(length).requireCorrect().correct();
      rates.push_back(static_cast<double>(answered) / Seconds(length).count());
    }
    most = std::max(most, median(rates));
  }
  const double unit = std::pow(10, std::floor(std::log10(most)) - 1);
  return std::round(most / unit) * unit;
}

}  // namespace weft::bench
