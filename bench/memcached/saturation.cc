#include "memcached/saturation.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>

#include "bench/progress.h"
#include "testbed/cpu_time.h"

namespace weft::bench {
namespace {

constexpr auto kWarmUp = std::chrono::milliseconds(100);

}  // namespace

void Saturation::measure(Testbed& testbed, const SaturatingLoad::Shape& shape,
                         Clock::duration length) {
  const auto& cpus = testbed.cpus().clients;
  const auto count = static_cast<std::uint32_t>(cpus.size());
  std::deque<SaturatingLoad> loads;
  for (std::uint32_t index = 0; index < count; ++index) {
    loads.emplace_back(testbed.port(), testbed.workload(), shape, Shard{index, count});
  }
  const auto runFor = [&](Clock::duration duration) {
    const auto end = Clock::now() + duration;
    std::vector<std::future<std::uint64_t>> threads(count);
    for (std::uint32_t index = 0; index < count; ++index) {
      threads[index] = std::async(std::launch::async, [&, index] {
        const ScopedPlacement placed({.cpu = cpus[index]});
        return loads[index].runWhile([end] { return Clock::now() < end; });
      });
    }
    double answered = 0;
    for (auto& thread : threads) answered += static_cast<double>(thread.get());
    return answered;
  };

  runFor(kWarmUp);
  const CpuMeter server(testbed.serverPid());
  const double answered = runFor(length);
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
