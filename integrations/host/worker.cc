#include "worker.h"

#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "hosted_runtime.h"
#include "kernel_wait.h"

namespace weft::host {
namespace {

// Which worker watches each epoll descriptor.
struct Watchers {
  detail::KernelMutex mutex;
  std::map<int, Worker*> byDescriptor;
};

Watchers& watchers() {
  static auto* const instance = new Watchers;  // Workers outlive static destructors.
  return *instance;
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local Worker* Worker::current_ = nullptr;

Worker::Worker() { current_ = this; }

Worker::~Worker() {
  goHome();
  current_ = nullptr;
  if (!guest_ || !isOwnProcess()) return;
  unwatch();
  countWorkers(-1);
}

void Worker::forgetDescriptor(int fd) {
  if (!isOwnProcess()) return;
  const std::lock_guard lock(watchers().mutex);
  if (auto entry = watchers().byDescriptor.extract(fd)) entry.mapped()->epoll_.store(-1);
}

bool Worker::watch(int epoll) {
  if (epoll == epoll_.load(std::memory_order_relaxed)) return true;
  unwatch();
  if (!guest_) {
    guest_.emplace();
    countWorkers(1);
  }
  const std::lock_guard lock(watchers().mutex);
  // Where threads share an epoll instance, the first is hosted and the others stay at home.
  watching_ = !watchers().byDescriptor.contains(epoll) && guest_->watch(epoll);
  if (watching_) {
    watchers().byDescriptor[epoll] = this;
    epoll_.store(epoll);
  }
  return watching_;
}

void Worker::unwatch() {
  if (!std::exchange(watching_, false)) return;
  const std::lock_guard lock(watchers().mutex);
  const int epoll = epoll_.exchange(-1);
  watchers().byDescriptor.erase(epoll);
  guest_->unwatch(epoll);
}

std::optional<int> Worker::wait(int epoll, epoll_event* events, int capacity, int timeoutMs) {
  if (epoll < 0 || !ensureRuntime() || !watch(epoll)) {
    goHome();
    return std::nullopt;
  }
  const Deadline deadline = timeoutMs < 0 ? Deadline() : std::chrono::milliseconds(timeoutMs);
  if (!guest_->isAway()) {
    guest_->leaveHome();
  } else if (keptCore_) {
    // A worker that always has events would otherwise never let another run.
    guest_->yield();
  }

  for (keptCore_ = true;; keptCore_ = false) {
    guest_->forgetReadiness();
    const long count =
        detail::rawSyscall(SYS_epoll_pwait, epoll, reinterpret_cast<long>(events), capacity);
    if (count < 0) {
      errno = static_cast<int>(-count);
      return -1;
    }
    if (count > 0 || !guest_->awaitReadiness(deadline)) return static_cast<int>(count);
  }
}

}  // namespace weft::host
