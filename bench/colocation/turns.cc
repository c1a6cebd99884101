#include "colocation/turns.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "bench/progress.h"

namespace weft::bench {
namespace {

// Long enough for Weft to be granted a core, and for a continued job to spread over the CPUs.
constexpr auto kWarmUp = std::chrono::milliseconds(60);

// The jobs are started afresh this often, so that no set-up keeps a process whose memory happens to
// lie well or badly. The large x264 is started only once, since that takes as long as a round.
constexpr int kRoundsPerJobStart = 4;

// For so many rounds, one may be repeated. That bounds what a noisy host adds to a run's time.
constexpr int kRoundsPerRepeat = 8;

JobComparison compareBeside(const NamedJob& job, const TurnPlan& plan, const Effort& effort,
                            const std::function<void(int round)>& showRound) {
  JobComparison comparison{.job = job.name, .compared = plan.compared};
  if (whyNoCpuIdle()) std::erase(comparison.compared, setups::kCpuIdle);
  std::vector<std::size_t> order(comparison.compared.size());
  std::iota(order.begin(), order.end(), 0);
  comparison.rounds.assign(effort.rounds, std::vector<Turn>(order.size()));
  std::mt19937 random(std::random_device{}());

  Rotation rotation(
      comparison.compared,
      {.workload = plan.workload, .webProgram = plan.webProgram, .workers = plan.workers});
  int roundsRun = 0;
  const auto measureRound = [&](int round) {
    showRound(round);
    const bool restarts = job.kind != Job::kLargeX264 && roundsRun % kRoundsPerJobStart == 0;
    if (roundsRun++ == 0 || restarts) rotation.startJobs(job.kind);
    const ScopedPlacement placed(rotation.observerPlacement());
    const StealMeter steal;
    if (plan.prepareRound) plan.prepareRound(rotation);
    std::shuffle(order.begin(), order.end(), random);
    for (const auto index : order) comparison.rounds[round][index] = plan.takeTurn(rotation, index);
    return steal.read();
  };
  comparison.steal = repeatSpoiledRounds(effort.rounds, mostRepeats(effort), measureRound);
  return comparison;
}

}  // namespace

TurnMeter::TurnMeter(const Rotation& rotation, const Testbed& testbed)
    : rotation_(rotation), productsBefore_(rotation.batchProducts()) {
  for (const pid_t pid : testbed.serverPids()) server_.emplace_back(pid);
}

Turn TurnMeter::read(const LoadResult& replies) const {
  const double products = rotation_.batchProducts() - productsBefore_;
  const double seconds = server_.front().elapsed().count();
  double cpuUs = 0;
  for (const CpuMeter& process : server_) cpuUs += 1e6 * process.used().count();
  const auto requests = static_cast<double>(replies.correct());
  return {.p50Us = median(replies.latenciesUs),
          .p99Us = percentile(replies.latenciesUs, 99),
          .p999Us = percentile(replies.latenciesUs, 99.9),
          .requestsPerSecond = requests / seconds,
          .cpuUsPerRequest = cpuUs / requests,
          .batchPerSecond = products / seconds,
          .badReplies = static_cast<double>(replies.wrong + replies.missing)};
}

Turn takeSteadyTurn(Rotation& rotation, std::size_t index, LoadStep load) {
  Testbed& testbed = rotation.enter(index);
  const LoadResult warmUp = testbed.load().run({{load.rate, kWarmUp}});
  const TurnMeter meter(rotation, testbed);
  Turn turn = meter.read(testbed.load().run({load}));
  turn.badReplies += static_cast<double>(warmUp.wrong + warmUp.missing);
  return turn;
}

std::vector<JobComparison> compareInTurns(const std::vector<NamedJob>& jobs, const TurnPlan& plan,
                                          const Effort& effort) {
  const auto start = Clock::now();
  std::vector<JobComparison> comparisons;
  for (const NamedJob& job : jobs) {
    const auto showRound = [&](int round) {
      const double jobsDone = static_cast<double>(comparisons.size()) + 1.0 * round / effort.rounds;
      showProgress(std::string(job.name) + ", round " + std::to_string(round + 1) + " of " +
                       std::to_string(effort.rounds),
                   jobsDone / static_cast<double>(jobs.size()), start);
    };
    comparisons.push_back(compareBeside(job, plan, effort, showRound));
  }
  showProgress("");
  return comparisons;
}

int mostRepeats(const Effort& effort) {
  return effort.quick ? 0 : std::max(1, effort.rounds / kRoundsPerRepeat);
}

const std::optional<std::string>& whyNoCpuIdle() {
  static const auto reason = []() -> std::optional<std::string> {
    try {
      const IdleCgroup trial;
      return std::nullopt;
    } catch (const Unavailable& error) {
      return error.what();
    }
  }();
  return reason;
}

}  // namespace weft::bench
