#include "hosted_runtime.h"

#include <pthread.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>

#include "host/hostable.h"
#include "kernel_wait.h"
#include "settings.h"
#include "weft/core_policy.h"
#include "weft/policies.h"
#include "weft/runtime.h"

namespace weft::host {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local bool starting = false;
bool forked = false;
std::atomic<bool> wanted = false;

// The connection that `weft run` made while it still had its caller's rights. It is checked as the
// library loads, because in a program that the server starts the number means nothing.
const int inheritedConnection = [] {
  const int fd = numberIn(kConnectionVariable, -1);
  int domain = 0;
  socklen_t size = sizeof domain;
  return ::getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX ? fd
                                                                                           : -1;
}();

// Keeps "cores=N threads=M" in the file that WEFT_HOST_STATUS_FILE names, if any.
class StatusFile {
 public:
  static StatusFile& instance() {
    static auto* const file = new StatusFile;  // Cores outlive static destructors.
    return *file;
  }

  void change(int cores, int workers) {
    if (path_.empty()) return;
    const std::lock_guard lock(mutex_);
    cores_ += cores;
    workers_ += workers;
    const std::string temporary = path_ + ".new";
    std::remove(temporary.c_str());
    // Exclusive creation never follows a link that someone else has put there.
    std::FILE* file = std::fopen(temporary.c_str(), "wxe");
    if (file == nullptr) return;
    std::fprintf(file, "cores=%d threads=%d\n", cores_, workers_);
    if (std::fclose(file) == 0) std::rename(temporary.c_str(), path_.c_str());
  }

 private:
  StatusFile() {
    if (const char* path = ::secure_getenv("WEFT_HOST_STATUS_FILE")) path_ = path;
  }

  std::string path_;
  detail::KernelMutex mutex_;
  int cores_ = 0;
  int workers_ = 0;
};

// A policy, with its cores counted in the status file.
class ReportingPolicy final : public CorePolicy {
 public:
  explicit ReportingPolicy(std::shared_ptr<CorePolicy> policy) : policy_(std::move(policy)) {}

  void start(CoreControl& control) override { policy_->start(control); }
  const CoreList& getCores(ThreadClass threadClass) override {
    return policy_->getCores(threadClass);
  }
  void coreAvailable(CoreId core) override {
    StatusFile::instance().change(1, 0);
    policy_->coreAvailable(core);
  }
  void coreUnavailable(CoreId core) override {
    StatusFile::instance().change(-1, 0);
    policy_->coreUnavailable(core);
  }
  void tick() override { policy_->tick(); }

 private:
  const std::shared_ptr<CorePolicy> policy_;
};

Runtime* startRuntime() {
  // The runtime's threads inherit this mask, so the server's handlers never run on them.
  sigset_t blocked;
  sigset_t before;
  ::sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    ::sigdelset(&blocked, fault);
  }
  ::pthread_sigmask(SIG_SETMASK, &blocked, &before);
  starting = true;
  wanted = true;

  Runtime* runtime = nullptr;
  try {
    Config config = Config::fromEnvironment();
    detail::validate(config);
    config.coreSource = detail::openCoreSource(config, inheritedConnection);
    config.policy =
        std::make_shared<ReportingPolicy>(config.policy ? config.policy : makeDefaultPolicy());
    runtime = new Runtime(config);
    ::pthread_atfork(nullptr, nullptr, [] { forked = true; });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: the server runs on its own kernel threads: %s\n", error.what());
  }

  starting = false;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return runtime;
}

}  // namespace

bool ensureRuntime() {
  static const Runtime* const runtime = startRuntime();
  return runtime != nullptr && !forked;
}

bool wasRuntimeWanted() { return wanted; }
bool isOwnProcess() { return !forked; }
bool isStartingRuntime() { return starting; }
void countWorkers(int change) { StatusFile::instance().change(0, change); }

}  // namespace weft::host
