// The tables, targets and notes that the experiments beside a batch job have in common.
#pragma once

#include <string>
#include <vector>

#include "bench/experiment.h"
#include "colocation/job_comparison.h"
#include "colocation/jobs.h"

namespace weft::bench {

// A row for each job and set-up, with all of a turn's figures.
Table turnTable(std::string key, std::string title, const std::vector<JobComparison>& comparisons);

// For each job, that Weft's p99 is at most `limit` times the better baseline's, both with the job
// in the arbiter's scope and with the job outside it.
std::vector<Target> tailTargets(const std::vector<JobComparison>& comparisons, double limit);

// What the default mode is held to beside each job, under a steady load and over a ramp: its p99,
// its p50 and the job's throughput against the better baseline's, in the scope and outside it.
std::vector<Target> defaultModeTargets(const std::vector<JobComparison>& comparisons);

// Bars of the p99 and of the job's throughput, for each job and each of `shown` that was measured.
// The throughput is relative to that at SCHED_IDLE.
Plot tailAndBatchPlot(std::string key, std::string title,
                      const std::vector<JobComparison>& comparisons,
                      const std::vector<Setup>& shown);

// Ends `report` with the table of steal, the target for wrong replies, and the notes on what may
// have disturbed the figures.
void addStealAndBadReplies(Report& report, const std::vector<JobComparison>& comparisons);

// The same, after the notes on the method of compareInTurns().
void finishReport(Report& report, const std::vector<JobComparison>& comparisons,
                  const JobChoice& choice, const Effort& effort);

}  // namespace weft::bench
