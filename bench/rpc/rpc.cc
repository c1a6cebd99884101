// weft-bench rpc: the example store, with a user thread per request, beside the same store on pools
// of kernel threads.

#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <span>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "store_clients.h"
#include "support/commands.h"
#include "trial.h"

DEFINE_int32(clients_per_cpu, 64, "clients for each CPU of the primary");

namespace weft::bench {
namespace {

struct Workload {
  std::string name;
  double writeShare;
};

const std::array<Workload, 4> kWorkloads{
    {{"Writes", 1}, {"YCSB-A", 0.5}, {"YCSB-B", 0.05}, {"YCSB-C", 0}}};

struct Design {
  std::string name;
  std::string mode;
  // The sizes to try, as in StorePrimary. A quick run takes the first.
  std::vector<int> sizes;
};

enum : std::size_t { kWeft, kSpinning, kYielding, kBlocking, kEventLoop };

const std::array<Design, 5> kDesigns{{{"Weft", "", {1}},
                                      {"Busy-waiting pool", "spin", {1, 2, 3}},
                                      {"Yielding pool", "yield", {16, 4, 1, 0}},
                                      {"Blocking pool", "block", {0, 16, 4, 1}},
                                      {"Event loop", "gather", {1, 2, 4}}}};

struct Case {
  const Workload* workload;
  const Design* design;
  int size;
  StoreFigures figures;
};

void measure(std::vector<Case>& cases, const StoreLayout& layout, const Effort& effort) {
  runShuffledRounds(effort.rounds, cases.size(), [&](std::size_t index) {
    Case& own = cases[index];
    runStoreTrial(layout, {own.design->mode, own.size}, own.workload->writeShare, effort.length,
                  own.figures);
  });
}

std::vector<Case> everyPoolSize() {
  std::vector<Case> cases;
  for (const Workload& workload : kWorkloads) {
    for (const Design& design : std::span(kDesigns).subspan(kSpinning)) {
      for (const int size : design.sizes) cases.push_back({&workload, &design, size});
    }
  }
  return cases;
}

// A case for each workload and design, in that order.
std::vector<Case> bestOf(const std::vector<Case>& tryouts) {
  std::vector<Case> cases;
  for (const Workload& workload : kWorkloads) {
    for (const Design& design : kDesigns) {
      Case& best = cases.emplace_back(Case{&workload, &design, design.sizes.front()});
      double bestRate = 0;
      for (const Case& tried : tryouts) {
        const double rate = summarize(tried.figures.rate).median;
        if (tried.workload != &workload || tried.design != &design || rate <= bestRate) continue;
        bestRate = rate;
        best.size = tried.size;
      }
    }
  }
  return cases;
}

// The cells that say which case a row is about.
std::vector<Cell> cellsOf(const Case& own, const StoreLayout& layout) {
  const auto threads = own.size == 0 ? layout.clients : own.size * std::ssize(layout.primaryCpus);
  return {own.workload->name, own.design->name, static_cast<double>(threads)};
}

const Case& caseOf(const std::vector<Case>& cases, const Workload* workload, std::size_t design) {
  return cases[(workload - kWorkloads.data()) * kDesigns.size() + design];
}

Figure weftOver(const std::vector<Case>& cases, const Case& rival) {
  return summarize(ratios(caseOf(cases, rival.workload, kWeft).figures.rate, rival.figures.rate));
}

std::vector<Table> tablesOf(const std::vector<Case>& cases, const std::vector<Case>& tryouts,
                            const StoreLayout& layout) {
  const auto table = [](const char* key, const char* title, std::vector<Column> columns) {
    columns.insert(
        columns.begin(),
        {{"workload", "Workload"}, {"primary", "Primary"}, {"threads", "Kernel threads"}});
    return Table{key, title, columns};
  };
  const auto add = [&](Table& into, const Case& own, std::initializer_list<Figure> figures) {
    auto& row = into.rows.emplace_back(cellsOf(own, layout));
    row.insert(row.end(), figures.begin(), figures.end());
  };
  Table speed = table("speed", "Throughput and latency",
                      {{"operations_per_second", "Operations/s"},
                       {"weft_over_this", "Weft / this", 2},
                       {"p50_us", "p50 µs"},
                       {"p99_us", "p99 µs"}});
  Table cpu = table("cpu", "Where the CPU time goes",
                    {{"primary_cpu_us", "Primary's CPU µs each", 1},
                     {"primary_percent", "Primary's CPU %"},
                     {"load_percent", "Clients' CPU %"},
                     {"backup_percent", "Busiest backup's CPU %"},
                     {"not_idle_percent", "Not idle %"},
                     {"own_thread_percent", "Own thread %"}});
  for (const Case& own : cases) {
    const StoreFigures& of = own.figures;
    add(speed, own,
        {summarize(of.rate), own.design == &kDesigns[kWeft] ? Figure() : weftOver(cases, own),
         summarize(of.p50Us), summarize(of.p99Us)});
    add(cpu, own,
        {summarize(of.primaryCpuUs), summarize(of.primaryPercent), summarize(of.loadPercent),
         summarize(of.backupPercent), summarize(of.busyPercent), summarize(of.ownThreadPercent)});
  }
  if (tryouts.empty()) return {speed, cpu};
  Table sizes =
      table("pool_sizes", "Tryouts of pool sizes", {{"operations_per_second", "Operations/s"}});
  for (const Case& own : tryouts) add(sizes, own, {summarize(own.figures.rate)});
  return {speed, cpu, sizes};
}

std::vector<Target> targetsOf(const std::vector<Case>& cases) {
  const Workload* const writes = &kWorkloads.front();
  const Case* const pools = &caseOf(cases, &kWorkloads.back(), kSpinning);
  const Case& bestReader = *std::ranges::max_element(
      pools, pools + (kEventLoop - kSpinning), {},
      [](const Case& pool) { return summarize(pool.figures.rate).median; });
  return {atLeast("Replicated writes, over the busy-waiting pool's",
                  weftOver(cases, caseOf(cases, writes, kSpinning)), 2.5),
          atLeast("YCSB-C, over the best pool's", weftOver(cases, bestReader), 1),
          atLeast("Replicated writes, over the event loop's",
                  weftOver(cases, caseOf(cases, writes, kEventLoop)), 1.1),
          atLeast("YCSB-C, over the event loop's",
                  weftOver(cases, caseOf(cases, &kWorkloads.back(), kEventLoop)), 1.1)};
}

Plot plotOf(const std::vector<Case>& cases) {
  const auto panel = [&](const char* title, const char* unit, Samples StoreFigures::*samples) {
    Panel bars{.title = title, .yLabel = unit, .logarithmic = samples != &StoreFigures::rate};
    for (const Workload& workload : kWorkloads) bars.categories.push_back(workload.name);
    for (const Design& design : kDesigns) bars.series.push_back({design.name});
    for (const Case& own : cases) {
      bars.series[own.design - kDesigns.data()].y.push_back(summarize(own.figures.*samples));
    }
    return bars;
  };
  return {"store",
          "A store whose writes wait for three backups",
          2,
          {panel("Throughput", "Operations/s", &StoreFigures::rate),
           panel("99th percentile of latency", "µs", &StoreFigures::p99Us)}};
}

std::vector<std::string> notesOf(const std::vector<Case>& cases, const StoreLayout& layout,
                                 const Effort& effort) {
  using support::formatCpuList;
  std::vector<std::string> notes{
      effort.describe() + (effort.quick ? " Pool sizes were not tuned."
                                        : " Each rival has the size that won its tryouts."),
      "CPUs: primary " + formatCpuList(layout.primaryCpus) + ", clients " +
          formatCpuList(layout.clientCpus) + ", backups " + formatCpuList(layout.backupCpus) +
          ". Each of " + std::to_string(layout.clients) +
          " clients sends a request as soon as its last is answered, and checks the reply.",
      formatNumber(kStoreRecords) + " records, with keys of " + std::to_string(kStoreKeyBytes) +
          " bytes and values of " + std::to_string(kStoreValueBytes) + ", Zipfian " +
          formatNumber(kStoreSkew, 2) + ". YCSB-A has 50% writes, B 5% and C none.",
      "The primary's CPU time includes polling. The clients' does not, and includes the backups' "
      "if they share CPUs. A request has no thread of its own if Weft's cores are full."};
  std::string limited;
  for (const Case& own : cases) {
    if (std::max(median(own.figures.loadPercent), median(own.figures.backupPercent)) < 90) continue;
    limited += (limited.empty() ? "" : "; ") + own.design->name + ", " + own.workload->name;
  }
  if (!limited.empty()) {
    notes.push_back(
        "The clients' CPUs or a backup were over 90% busy, so the primary may be capable of more, "
        "in: " +
        limited + ".");
  }
  return notes;
}

Report runRpc(const Effort& effort) {
  support::requireRange("clients_per_cpu", FLAGS_clients_per_cpu, 1, 1000);
  const StoreLayout layout(splitCpus(), FLAGS_clients_per_cpu);
  // A pool may have an epoll set for each client.
  requireDescriptors(2 * layout.clients + 500);
  // Sizes are chosen in rounds of their own, so that no lucky round counts twice.
  std::vector<Case> tryouts = effort.quick ? std::vector<Case>() : everyPoolSize();
  measure(tryouts, layout, {.rounds = (effort.rounds + 2) / 3, .length = effort.length / 3});
  std::vector<Case> cases = bestOf(tryouts);
  measure(cases, layout, effort);
  return {tablesOf(cases, tryouts, layout),
          targetsOf(cases),
          {plotOf(cases)},
          notesOf(cases, layout, effort)};
}

}  // namespace

Experiment rpcExperiment() {
  return {.name = "rpc",
          .summary = "A replicated store with a thread per request, beside pools of kernel threads",
          .defaultRounds = 9,
          .defaultSeconds = 0.25,
          .flags = {"clients_per_cpu"},
          .run = runRpc};
}

}  // namespace weft::bench
