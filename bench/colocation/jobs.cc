#include "colocation/jobs.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "support/commands.h"
#include "support/text.h"

DEFINE_string(job, "", "all, or some of matrices,faults,x264,stream,kernel,compile,x264-large");

namespace weft::bench {
namespace {

constexpr std::array kJobs = {
    NamedJob{"matrices", Job::kMatrices, "matrix products"},
    NamedJob{"faults", Job::kPageFaults, "MiB faulted in"},
    NamedJob{"x264", Job::kX264, "frames", "x264", "x264"},
    NamedJob{"stream", Job::kStream, "MiB rewritten"},
    NamedJob{"kernel", Job::kKernel, "files written"},
    NamedJob{"compile", Job::kCompile, "KiB of assembly", "cc", "gcc"},
    NamedJob{"x264-large", Job::kLargeX264, "frames", "x264", "x264"},
};

const NamedJob& jobCalled(const std::string& name) {
  std::string names;
  for (const NamedJob& job : kJobs) {
    if (name == job.name) return job;
    names.append(job.name).append(", ");
  }
  throw support::UsageError("there is no job '" + support::printable(name) +
                            "'; give --job=" + names + "or all");
}

std::vector<NamedJob> parseJobs(const std::string& list) {
  if (list == "all") return {kJobs.begin(), kJobs.end()};
  std::vector<NamedJob> jobs;
  std::istringstream names(list);
  for (std::string name; std::getline(names, name, ',');) jobs.push_back(jobCalled(name));
  return jobs;
}

}  // namespace

JobChoice chooseJobs(const Effort& effort, const std::string& usual) {
  const bool given = support::isGiven("job");
  const auto wanted = parseJobs(given ? FLAGS_job : effort.quick ? kJobs[0].name : usual);
  const bool needsEach = (given && FLAGS_job != "all") || wanted.size() == 1;
  JobChoice choice;
  std::string units;
  for (const NamedJob& job : wanted) {
    if (job.program != nullptr && !isInstalled(job.program)) {
      if (needsEach) requireProgram(job.program, job.package);
      choice.notes.push_back(std::string("The job ") + job.name + " is left out; install " +
                             job.package + ".");
      continue;
    }
    choice.jobs.push_back(job);
    units.append(units.empty() ? "" : ", ").append(job.name).append(" in ").append(job.products);
  }
  choice.notes.push_back("Batch work is counted for " + units + ".");
  return choice;
}

}  // namespace weft::bench
