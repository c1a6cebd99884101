// The batch jobs by name, and the --job flag that chooses among them.
#pragma once

#include <string>
#include <vector>

#include "bench/experiment.h"
#include "testbed/job.h"

namespace weft::bench {

struct NamedJob {
  const char* name;
  Job kind;
  // What it counts, in the plural.
  const char* products;
  // The program that it needs, if any, and the Debian package that has it.
  const char* program = nullptr;
  const char* package = nullptr;
};

// The jobs whose progress is fine enough to compare over a short turn.
inline constexpr const char* kFinelyCountedJobs = "matrices,faults,x264,stream,kernel,compile";

struct JobChoice {
  // Never empty.
  std::vector<NamedJob> jobs;
  // Sentences for the report: what the jobs count, and which were left out.
  std::vector<std::string> notes;
};

// The jobs that --job names, or else those in `usual`, which is written as the flag is. A quick run
// has only matrices by default. Leaves out a job whose program is not installed, but throws
// Unavailable if the flag named it or no job is left. Throws UsageError at an unknown name.
JobChoice chooseJobs(const Effort& effort, const std::string& usual);

}  // namespace weft::bench
