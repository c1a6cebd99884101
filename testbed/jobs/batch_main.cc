// weft-batch-job: the batch job behind BatchJob. Unlike a stock stress tool, it tells
// its progress while it runs, and on which CPUs it made it.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <thread>
#include <vector>

#include "jobs/batch_work.h"

namespace weft::testbed {
namespace {

// The job ends by itself after this long, in case its owner has failed to end it.
constexpr unsigned kLifetimeSeconds = 3600;

// One product takes tens of microseconds, so even a short stay on a CPU is recorded.
constexpr int kOrder = 64;
using Matrix = std::array<std::array<float, kOrder>, kOrder>;

void multiply(const Matrix& left, const Matrix& right, Matrix& product) {
  product = {};
  for (int row = 0; row < kOrder; ++row) {
    for (int term = 0; term < kOrder; ++term) {
      for (int column = 0; column < kOrder; ++column) {
        product[row][column] += left[row][term] * right[term][column];
      }
    }
  }
}

[[noreturn]] void multiplyMatrices(BatchPage& page, const support::CpuList& allCpus) {
  Matrix factor;
  Matrix product;
  for (auto& row : factor) row.fill(0.5F);
  ++page.workersStarted;
  for (bool wasPinning = false;;) {
    const bool pinning = page.pinning;
    if (pinning) {
      support::setAffinity({page.cpuToPinTo});
      ++page.pinAttempts;
    } else if (wasPinning) {
      support::setAffinity(allCpus);
    }
    if (pinning != wasPinning) page.workersPinning += pinning ? 1 : -1;
    wasPinning = pinning;

    multiply(factor, factor, product);
    // Keeps the compiler from hoisting or dropping the work.
    asm volatile("" : : "r"(&factor), "r"(&product) : "memory");
    countProduct(page);
  }
}

[[noreturn]] void work(BatchPage& page, const support::CpuList& allCpus) {
  if (page.job == Job::kPageFaults) faultPages(page);
  if (page.job == Job::kStream) streamMemory(page);
  if (page.job == Job::kKernel) forkAndWriteFiles(page);
  if (page.job == Job::kCompile) compileFiles(page);
  multiplyMatrices(page, allCpus);
}

// Forks until no process has more than two of `workers`, and returns the caller's number. In one
// process page faults would queue for one lock, and one x264 cannot keep many CPUs busy with a
// small clip.
int splitIntoProcesses(int workers) {
  constexpr int kMost = 2;
  for (; workers > kMost; workers -= kMost) {
    const pid_t child = ::fork();
    if (child < 0) support::throwErrno("cannot start another process");
    if (child == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      return kMost;
    }
  }
  return workers;
}

}  // namespace
}  // namespace weft::testbed

int main(int argc, char** argv) {
  using namespace weft;
  const support::FileDescriptor file(argc == 2 ? ::open(argv[1], O_RDWR) : -1);
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_size != sizeof(testbed::BatchPage)) {
    std::fputs("weft-batch-job: no counters given; weft demo and weft-bench start it\n", stderr);
    return 2;
  }
  auto& page = *testbed::mapBatchPage(file);
  // This process's own affinity may lack a core that is granted just now. Its parent is outside the
  // arbiter's scope, and so has every CPU.
  const support::CpuList allCpus = support::getAffinity(::getppid());

  int count = page.workers;
  if (page.job != testbed::Job::kMatrices) count = testbed::splitIntoProcesses(count);
  ::alarm(testbed::kLifetimeSeconds);
  if (page.job == testbed::Job::kX264 || page.job == testbed::Job::kLargeX264) {
    testbed::encodeVideo(page, count);
  }
  // This thread only waits, so its affinity shows what the job as a whole is allowed.
  std::vector<std::jthread> workers(count);
  for (auto& worker : workers) {
    worker = std::jthread([&] { testbed::work(page, allCpus); });
  }
}
