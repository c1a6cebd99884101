#include "host/worker/status_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "support/file_descriptor.h"
#include "support/futex.h"

namespace weft::host {
namespace {

// Headers from before Linux 5.9 lack these. They are the same on both architectures.
constexpr long kCloseRange = 436;
constexpr long kCloseRangeUnshare = 2;

// Keeps the file up to date. The policy and the workers change the counts, and a thread of its own
// writes them, so that no core waits for a disk. There is one per process. It is never destroyed,
// because cores outlive static destructors.
class StatusFile {
 public:
  explicit StatusFile(std::string path) : path_(std::move(path)) {
    std::thread([this] { follow(); }).detach();
  }

  void countCores(int change) {
    cores_ += change;
    // The file appears with the first worker.
    if (hadWorker_) announce();
  }

  void countWorkers(int change) {
    const std::lock_guard lock(oneWaiter_);
    workers_ += change;
    hadWorker_ = true;
    const std::uint32_t mine = announce();
    for (std::uint32_t done = written_; static_cast<std::int32_t>(done - mine) < 0;
         done = written_) {
      support::futexWait(&written_, done);
    }
  }

 private:
  std::uint32_t announce() {
    const std::uint32_t count = ++changes_;
    support::futexWake(&changes_);
    return count;
  }

  [[noreturn]] void follow() {
    ::pthread_setname_np(::pthread_self(), "weft-status");
    // From Linux 5.9, this gives the thread a table of descriptors of its own. In the server's
    // table the file would take a number from a client, and could not be opened once the clients
    // have them all.
    support::rawSyscall(kCloseRange, 0, ~0U, kCloseRangeUnshare);
    for (;;) {
      while (changes_ == written_) support::futexWait(&changes_, written_);
      const std::uint32_t seen = changes_;
      write();
      written_ = seen;
      support::futexWake(&written_);
    }
  }

  void write() const {
    const std::string temporary = path_ + ".new";
    std::remove(temporary.c_str());
    const std::string line =
        "cores=" + std::to_string(cores_) + " threads=" + std::to_string(workers_) + "\n";
    // Exclusive creation never follows a link that someone else has put there. Not stdio, whose
    // streams another thread's exit() would flush to its own descriptor of this number.
    const support::FileDescriptor file(
        ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file && ::write(file.get(), line.data(), line.size()) == std::ssize(line)) {
      std::rename(temporary.c_str(), path_.c_str());
    }
  }

  const std::string path_;
  std::atomic<int> cores_ = 0;
  std::atomic<int> workers_ = 0;
  std::atomic<bool> hadWorker_ = false;
  // Futexes, which wrap: the changes made to the counts, and how many of them the file has.
  std::atomic<std::uint32_t> changes_ = 0;
  std::atomic<std::uint32_t> written_ = 0;
  support::KernelMutex oneWaiter_;
};

StatusFile* statusFile = nullptr;

// Wraps a policy, and counts its cores in the file. The runtime owns and calls it as it would that
// policy.
class ReportingPolicy final : public CorePolicy {
 public:
  explicit ReportingPolicy(std::shared_ptr<CorePolicy> policy) : policy_(std::move(policy)) {}

  void start(CoreControl& control) override { policy_->start(control); }
  const CoreList& getCores(ThreadClass threadClass) override {
    return policy_->getCores(threadClass);
  }
  void coreAvailable(CoreId core) override {
    statusFile->countCores(1);
    policy_->coreAvailable(core);
  }
  void coreUnavailable(CoreId core) override {
    statusFile->countCores(-1);
    policy_->coreUnavailable(core);
  }
  void tick() override { policy_->tick(); }

 private:
  const std::shared_ptr<CorePolicy> policy_;
};

}  // namespace

std::shared_ptr<CorePolicy> keepStatusFile(const std::string& path,
                                           std::shared_ptr<CorePolicy> policy) {
  if (path.empty()) return policy;
  if (statusFile == nullptr) statusFile = new StatusFile(path);
  return std::make_shared<ReportingPolicy>(std::move(policy));
}

void forgetStatusFile() { statusFile = nullptr; }

void countWorkers(int change) {
  if (statusFile != nullptr) statusFile->countWorkers(change);
}

}  // namespace weft::host
