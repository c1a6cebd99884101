#include "trial.h"

#include <algorithm>
#include <deque>
#include <future>
#include <stdexcept>

#include "store_clients.h"
#include "testbed/cpu_time.h"
#include "testbed/placement.h"
#include "testbed/programs.h"

namespace weft::bench {
namespace {

// A running process of the store: the primary or a backup. A trial owns it, and calls it from its
// main thread.
class Node {
 public:
  Node(const CommandLine& command, const support::CpuList& cpus, const CommandLine& environment) {
    // The process inherits the affinity.
    const support::CpuList ownCpus = support::getAffinity();
    support::setAffinity(cpus);
    const std::shared_ptr<void> restore(nullptr, [&](void*) { support::setAffinity(ownCpus); });
    process_.emplace(command, support::ChildProcess::Options{.environment = environment});
  }

  int port() { return awaitPort(*process_, "the store"); }
  pid_t pid() const { return process_->pid(); }

 private:
  std::optional<support::ChildProcess> process_;
};

struct Cluster {
  Cluster(const StoreLayout& layout, const StorePrimary& kind) {
    const std::string example = besideThisProgram("replicated_store");
    for (int count = 0; count < StoreLayout::kBackups; ++count) {
      // They sleep when idle, since they may share a CPU.
      backups.emplace_back(CommandLine{example, "backup", "0"}, layout.backupCpus,
                           CommandLine{"WEFT_SOCKET=none", "WEFT_POLICY=fixed:1", "WEFT_LEND=1"});
    }
    const std::size_t cpus = layout.primaryCpus.size();
    CommandLine command{besideThisProgram("weft-peer-store"), kind.mode,
                        std::to_string(kind.threadsPerCpu * cpus)};
    if (kind.mode.empty()) {
      command = {example, "primary", "0", "--timeout_ms=10000",
                 "--max_clients=" + std::to_string(layout.clients + 100)};
    }
    for (Node& backup : backups) command.push_back(std::to_string(backup.port()));
    primary.emplace(command, layout.primaryCpus,
                    CommandLine{"WEFT_SOCKET=none", "WEFT_POLICY=fixed:" + std::to_string(cpus),
                                "WEFT_LEND=0"});
  }

  void checkBackups() {
    const std::string records = readPopularRecords(primary->port());
    for (Node& backup : backups) {
      if (readPopularRecords(backup.port()) != records) {
        throw std::runtime_error("a backup's records differ from the primary's");
      }
    }
  }

  std::deque<Node> backups;
  std::optional<Node> primary;
};

}  // namespace

void runStoreTrial(const StoreLayout& layout, const StorePrimary& primary, double writeShare,
                   Clock::duration length, StoreFigures& into) {
  Cluster cluster(layout, primary);
  const int port = cluster.primary->port();
  fillStore(port);
  const int threads = std::min(layout.clients, static_cast<int>(layout.clientCpus.size()));
  std::deque<StoreClients> clients;
  for (int index = 0; index < threads; ++index) {
    clients.emplace_back(port, (layout.clients + index) / threads, writeShare);
  }

  const bool isWeft = primary.mode.empty();
  const auto counter = [&](const char* name) {
    return isWeft ? readStoreCounter(port, name) : kNoValue;
  };
  const double threadsBefore = counter("threads_created");
  const double busyBefore = counter("busy_us");
  const auto start = Clock::now();
  const auto begin = start + length / 5;
  std::vector<std::future<StoreClients::Tally>> runs(threads);
  for (int index = 0; index < threads; ++index) {
    runs[index] = std::async(std::launch::async, [&, index] {
      const ScopedPlacement placement({.cpu = layout.clientCpus[index]});
      return clients[index].run(begin, begin + length);
    });
  }

  sleepFor(begin - Clock::now());
  const CpuMeter primaryCpu(cluster.primary->pid());
  std::deque<CpuMeter> backupCpus;
  for (const Node& backup : cluster.backups) backupCpus.emplace_back(backup.pid());
  sleepFor(begin + length - Clock::now());
  const double primaryPercent = primaryCpu.busyPercent();
  double loadPercent = 0;
  double busiestBackup = 0;
  for (const CpuMeter& meter : backupCpus) {
    const double percent = meter.busyPercent();
    busiestBackup = std::max(busiestBackup, percent);
    if (layout.backupCpus == layout.clientCpus) loadPercent += percent;
  }

  StoreClients::Tally all;
  for (auto& run : runs) {
    const StoreClients::Tally tally = run.get();
    all.allReplies += tally.allReplies;
    all.replies += tally.replies;
    all.latenciesUs.insert(all.latenciesUs.end(), tally.latenciesUs.begin(),
                           tally.latenciesUs.end());
    loadPercent += 100 * (tally.work / length);
  }
  const auto cpus = static_cast<double>(layout.primaryCpus.size());
  const double wholeUs = Seconds(Clock::now() - start).count() * 1e6;
  into.busyPercent.push_back(100 * (counter("busy_us") - busyBefore) / wholeUs / cpus);
  // Each of the three queries for a counter since then made two threads, which served no load.
  into.ownThreadPercent.push_back(100 * (counter("threads_created") - threadsBefore - 6) /
                                  all.allReplies);
  cluster.checkBackups();

  const double rate = all.replies / Seconds(length).count();
  into.rate.push_back(rate);
  into.p50Us.push_back(median(all.latenciesUs));
  into.p99Us.push_back(percentile(all.latenciesUs, 99));
  into.primaryCpuUs.push_back(primaryPercent / 100 * 1e6 / rate);
  into.primaryPercent.push_back(primaryPercent / cpus);
  into.backupPercent.push_back(busiestBackup);
  into.loadPercent.push_back(loadPercent / static_cast<double>(layout.clientCpus.size()));
}

}  // namespace weft::bench
