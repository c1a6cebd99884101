#include "host/worker/worker.h"

#include <cerrno>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "host/worker/hosted_runtime.h"
#include "host/worker/status_file.h"
#include "support/futex.h"

namespace weft::host {
namespace {

// Which worker watches each epoll descriptor. There is one per process, for all its workers.
struct Watchers {
  support::KernelMutex mutex;
  std::map<int, Worker*> byDescriptor;
};

Watchers& watchers() {
  static auto* const instance = new Watchers;  // Workers outlive static destructors.
  return *instance;
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local Worker* Worker::current_ = nullptr;

Worker::Worker(Signals signals) : signals_(signals) { current_ = this; }

Worker::~Worker() {
  returnToKernelThread();
  current_ = nullptr;
  if (!adopted_ || !isOwnProcess()) return;
  unwatch();
  countWorkers(-1);
}

void Worker::forgetDescriptor(int fd) {
  if (!isOwnProcess()) return;
  const std::lock_guard lock(watchers().mutex);
  if (auto entry = watchers().byDescriptor.extract(fd)) entry.mapped()->epoll_.store(-1);
}

bool Worker::watch(int epoll) try {
  if (epoll == epoll_.load(std::memory_order_relaxed)) return true;
  unwatch();
  if (!adopted_) {
    adopted_.emplace(signals_);
    countWorkers(1);
  }
  const std::lock_guard lock(watchers().mutex);
  // Where threads share an epoll instance, only the first moves to a core.
  if (!watchers().byDescriptor.try_emplace(epoll, this).second) return false;
  watching_ = adopted_->watch(epoll);
  if (watching_) {
    epoll_.store(epoll);
  } else {
    watchers().byDescriptor.erase(epoll);
  }
  return watching_;
} catch (const std::exception&) {
  // Out of memory. The caller is C code, and can do without hosting.
  return false;
}

void Worker::unwatch() {
  if (!std::exchange(watching_, false)) return;
  const std::lock_guard lock(watchers().mutex);
  const int epoll = epoll_.exchange(-1);
  watchers().byDescriptor.erase(epoll);
  adopted_->unwatch(epoll);
}

std::optional<int> Worker::wait(int epoll, epoll_event* events, int capacity, Deadline deadline) {
  if (epoll < 0 || !ensureRuntime() || !watch(epoll)) {
    returnToKernelThread();
    return std::nullopt;
  }
  if (!adopted_->isOnCore()) {
    PriorityBorrower::setOnCore(true);
    adopted_->moveToCore();
  } else if (keptCore_) {
    // A worker that always has events would otherwise never let another run.
    adopted_->yield();
  }

  for (keptCore_ = true;; keptCore_ = false) {
    adopted_->forgetReadiness();
    if (adopted_->hasSignal()) {
      // The handler runs as the thread's own mask returns.
      returnToKernelThread();
      errno = EINTR;
      return -1;
    }
    const long count =
        support::rawSyscall(SYS_epoll_pwait, epoll, reinterpret_cast<long>(events), capacity);
    if (count < 0) {
      errno = static_cast<int>(-count);
      return -1;
    }
    if (count > 0 || !adopted_->awaitReadiness(deadline)) return static_cast<int>(count);
  }
}

}  // namespace weft::host
