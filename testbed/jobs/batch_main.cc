// weft-batch-job: the batch job behind BatchJob. Unlike a stock stress tool, it tells
// its progress while it runs, and on which CPUs it made it.

#include <fcntl.h>
#include <sched.h>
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

// A backstop; the owner ends the job long before.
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

[[noreturn]] void work(BatchPage& page, const support::CpuList& allCpus) {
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
    ++page.products[::sched_getcpu()];
  }
}

// Forks until no process has more than two of `workers`, and returns the caller's. In one process
// page faults would queue for one lock, and one x264 cannot keep many CPUs busy with a small clip.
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
  // Its own may lack a granted core just now, but the experiment that started it is outside the
  // scope.
  const support::CpuList allCpus = support::getAffinity(::getppid());

  int count = page.workers;
  if (page.job != testbed::Job::kMatrices) count = testbed::splitIntoProcesses(count);
  ::alarm(testbed::kLifetimeSeconds);
  if (page.job == testbed::Job::kX264) testbed::encodeVideo(page, count);
  // This thread only waits, so its affinity shows what the job as a whole is allowed.
  std::vector<std::jthread> workers(count);
  for (auto& worker : workers) {
    worker = std::jthread([&] {
      if (page.job == testbed::Job::kPageFaults) testbed::faultPages(page);
      testbed::work(page, allCpus);
    });
  }
}
