// The memory that weft-batch-job shares with the BatchJob that started it.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstdint>

#include "support/cpu_list.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "testbed/job.h"

namespace weft::testbed {

// All zeros at first, except `job` and `workers`.
struct BatchPage {
  // Written by the owner.
  std::atomic<Job> job;
  std::atomic<int> workers;
  std::atomic<int> cpuToPinTo;
  // While true, each worker tries before each product to pin itself to `cpuToPinTo`.
  std::atomic<bool> pinning;

  // Written by the job.
  std::atomic<int> workersStarted;
  std::atomic<int> workersPinning;
  std::atomic<std::uint64_t> pinAttempts;
  // Products, by the CPU that they were finished on.
  std::atomic<std::uint64_t> products[support::kCpuNumberLimit];
};

inline BatchPage* mapBatchPage(const support::FileDescriptor& file) {
  void* page =
      ::mmap(nullptr, sizeof(BatchPage), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (page == MAP_FAILED) support::throwErrno("cannot map the batch job's counters");
  return static_cast<BatchPage*>(page);
}

}  // namespace weft::testbed
