#pragma once

#include <string>
#include <vector>

#include "bench/steal_log.h"
#include "colocation/setups.h"

namespace weft::bench {

// What one set-up did in its turn of one round. It is a plain value.
struct Turn {
  double p50Us = kNoValue;
  double p99Us = kNoValue;
  double p999Us = kNoValue;
  double requestsPerSecond = kNoValue;
  // Of all the server's threads.
  double cpuUsPerRequest = kNoValue;
  double batchPerSecond = kNoValue;
  // Wrong or missing.
  double badReplies = 0;

  // Only for a load that changes: the same figures for each of its steps, and the cores that the
  // server held in the middle of a step.
  std::vector<Turn> steps;
  double cores = kNoValue;
};

// One of a turn's figures.
using Measure = double Turn::*;

// The turns that several set-ups took beside one batch job. It is a plain value. A set-up that is
// passed to its functions must be among `compared`.
struct JobComparison {
  std::string job;
  std::vector<Setup> compared;
  // By round, and then in the order of `compared`.
  std::vector<std::vector<Turn>> rounds;
  StealLog steal;
  std::string server = "memcached";

  bool has(const Setup& setup) const;

  // One sample for each round: of the whole turn, or of one of its steps.
  Samples samples(const Setup& setup, Measure measure) const;
  Samples samples(const Setup& setup, Measure measure, std::size_t step) const;

  // The ratios of one set-up to another, each taken within a round.
  Figure ratio(const Setup& setup, const Setup& other, Measure measure) const;

  // Of the two baselines, the one whose median is better in `measure`. Choosing anew in each round
  // would give the baseline the luckier of two samples every time.
  const Setup& baseline(Measure measure) const;
  Figure overBaseline(const Setup& setup, Measure measure) const {
    return ratio(setup, baseline(measure), measure);
  }

  // Over all rounds.
  double badReplies(const Setup& setup) const;
};

}  // namespace weft::bench
