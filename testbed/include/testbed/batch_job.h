#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "support/child_process.h"
#include "support/cpu_list.h"
#include "support/file_descriptor.h"
#include "testbed/job.h"
#include "testbed/programs.h"

namespace weft::testbed {

struct BatchPage;

// A running weft-batch-job, whose workers want all the CPU time that they can get, and count their
// products by CPU. A Testbed, a Rotation or a test owns it, and calls it from one thread.
class BatchJob {
 public:
  // `launcher`, such as `weft batch --`, must exec its command. Returns once all workers run.
  BatchJob(const CommandLine& launcher, int workers, Job job = Job::kMatrices);
  // Kills the job, also while it is paused.
  ~BatchJob();

  // Stop and continue all of the job's processes. pause() throws if the job has failed.
  void pause();
  void resume();

  std::uint64_t products() const;
  std::uint64_t productsOn(const support::CpuList& cpus) const;
  support::CpuList allowedCpus() const { return support::getAffinity(process_->pid()); }

  // Has every worker try, again and again, to pin itself to `cpu`. Returns once each has tried;
  // by then all earlier products have been counted. Only for Job::kMatrices.
  void startPinningTo(int cpu);
  // Has the workers ask for all CPUs again.
  void stopPinning();
  std::uint64_t pinAttempts() const;

 private:
  support::FileDescriptor file_;
  std::shared_ptr<BatchPage> page_;
  std::optional<support::ChildProcess> process_;
};

}  // namespace weft::testbed
