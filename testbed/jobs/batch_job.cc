#include "testbed/batch_job.h"

#include <unistd.h>

#include <csignal>
#include <numeric>

#include "jobs/batch_page.h"

namespace weft::testbed {
namespace {

constexpr const char* kName = "the batch job";

}  // namespace

BatchJob::BatchJob(const CommandLine& launcher, int workers, Job job)
    : file_(::memfd_create("batch", MFD_CLOEXEC)) {
  if (!file_ || ::ftruncate(file_.get(), sizeof(BatchPage)) != 0) {
    support::throwErrno("cannot create the batch job's counters");
  }
  page_ = {mapBatchPage(file_), [](BatchPage* page) { ::munmap(page, sizeof *page); }};
  page_->job = job;
  page_->workers = workers;
  const auto path = "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(file_.get());
  process_.emplace(launcher + CommandLine{besideThisProgram("weft-batch-job"), path});
  awaitStart(
      *process_, kName, [&] { return page_->workersStarted == workers; },
      "if it has a low priority, stop whatever else keeps the CPUs busy");
}

BatchJob::~BatchJob() { process_->stop(SIGKILL); }

void BatchJob::pause() {
  // A job that had died would otherwise pass for one that got no CPU time.
  requireNoFailure(*process_, kName);
  // The job leads a process group, which holds whatever it has started.
  ::kill(-process_->pid(), SIGSTOP);
}

void BatchJob::resume() { ::kill(-process_->pid(), SIGCONT); }

std::uint64_t BatchJob::products() const {
  static const long cpus = ::sysconf(_SC_NPROCESSORS_CONF);
  return std::accumulate(page_->products, page_->products + cpus, std::uint64_t{0});
}

std::uint64_t BatchJob::productsOn(const support::CpuList& cpus) const {
  std::uint64_t total = 0;
  for (const int cpu : cpus) total += page_->products[cpu];
  return total;
}

void BatchJob::startPinningTo(int cpu) {
  page_->cpuToPinTo = cpu;
  page_->pinning = true;
  awaitStart(*process_, kName, [this] { return page_->workersPinning == page_->workers; });
}

void BatchJob::stopPinning() {
  page_->pinning = false;
  awaitStart(*process_, kName, [this] { return page_->workersPinning == 0; });
}

std::uint64_t BatchJob::pinAttempts() const { return page_->pinAttempts; }

}  // namespace weft::testbed
