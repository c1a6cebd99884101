// Measures set-ups beside a batch job in short turns, so that those which are compared run within
// a second or two of each other. docs/performance.md gives the method.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/experiment.h"
#include "colocation/job_comparison.h"
#include "colocation/jobs.h"
#include "testbed/cpu_time.h"

namespace weft::bench {

// Measures a turn, or a step of one, from its construction on. The thread that watches the turn
// keeps it on its stack.
class TurnMeter {
 public:
  TurnMeter(const Rotation& rotation, const Testbed& testbed);

  // `replies` are those that have come since the construction.
  Turn read(const LoadResult& replies) const;

 private:
  const Rotation& rotation_;
  // One for each of the server's processes.
  std::deque<CpuMeter> server_;
  const double productsBefore_;
};

// Gives set-up `index` a turn under a steady load, after a warm-up at the same rate.
Turn takeSteadyTurn(Rotation& rotation, std::size_t index, LoadStep load);

// What an experiment compares, and how.
struct TurnPlan {
  // The baseline with cpu.idle is left out if this machine cannot have it.
  std::vector<Setup> compared;
  Workload workload;
  // As in Testbed::Options.
  WebProgram webProgram = WebProgram::kNginx;
  int workers = 0;
  // Enters the set-up with this index and measures it.
  std::function<Turn(Rotation& rotation, std::size_t index)> takeTurn;
  // If set, it is called at the start of each round.
  std::function<void(Rotation& rotation)> prepareRound;
};

// Beside one job after the other, runs rounds in which each set-up has one turn, in a new random
// order each time. Repeats some of the rounds that steal spoils.
std::vector<JobComparison> compareInTurns(const std::vector<NamedJob>& jobs, const TurnPlan& plan,
                                          const Effort& effort);

// How many rounds that steal has spoiled may be measured again.
int mostRepeats(const Effort& effort);

// Why this machine cannot have the baseline with cpu.idle, or nothing if it can.
const std::optional<std::string>& whyNoCpuIdle();

}  // namespace weft::bench
