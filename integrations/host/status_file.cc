#include "status_file.h"

#include <linux/close_range.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "kernel_wait.h"

namespace weft::host {
namespace {

// Written by a thread of its own, so that no core waits for a disk. It is never destroyed, because
// cores outlive static destructors.
class StatusFile {
 public:
  explicit StatusFile(std::string path) : path_(std::move(path)) {
    std::thread([this] { follow(); }).detach();
  }

  void countCores(int change) {
    cores_ += change;
    announce();
  }

  void countWorkers(int change) {
    const std::lock_guard lock(oneWaiter_);
    workers_ += change;
    const std::uint32_t mine = announce();
    for (std::uint32_t done = written_; static_cast<std::int32_t>(done - mine) < 0;
         done = written_) {
      detail::futexWait(&written_, done);
    }
  }

 private:
  std::uint32_t announce() {
    const std::uint32_t count = ++changes_;
    detail::futexWake(&changes_);
    return count;
  }

  [[noreturn]] void follow() {
    ::pthread_setname_np(::pthread_self(), "weft-status");
    // From Linux 5.9, a table of descriptors of its own. In the server's, the file would take a
    // number from a client, and could not be opened once the clients have them all.
    detail::rawSyscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    for (;;) {
      while (changes_ == written_) detail::futexWait(&changes_, written_);
      const std::uint32_t seen = changes_;
      write();
      written_ = seen;
      detail::futexWake(&written_);
    }
  }

  void write() const {
    const std::string temporary = path_ + ".new";
    std::remove(temporary.c_str());
    // Exclusive creation never follows a link that someone else has put there.
    std::FILE* file = std::fopen(temporary.c_str(), "wxe");
    if (file == nullptr) return;
    std::fprintf(file, "cores=%d threads=%d\n", cores_.load(), workers_.load());
    if (std::fclose(file) == 0) std::rename(temporary.c_str(), path_.c_str());
  }

  const std::string path_;
  std::atomic<int> cores_ = 0;
  std::atomic<int> workers_ = 0;
  // Futexes, which wrap: the changes made to the two above, and how many of them the file has.
  std::atomic<std::uint32_t> changes_ = 0;
  std::atomic<std::uint32_t> written_ = 0;
  detail::KernelMutex oneWaiter_;
};

StatusFile* statusFile = nullptr;

// A policy, with its cores counted in the file.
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

std::shared_ptr<CorePolicy> startStatusFile(std::shared_ptr<CorePolicy> policy) {
  const char* path = ::secure_getenv("WEFT_HOST_STATUS_FILE");
  if (path == nullptr || *path == '\0') return policy;
  statusFile = new StatusFile(path);
  return std::make_shared<ReportingPolicy>(std::move(policy));
}

void countWorkers(int change) {
  if (statusFile != nullptr) statusFile->countWorkers(change);
}

}  // namespace weft::host
