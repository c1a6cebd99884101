#include "host/worker/worker.h"

#include <cerrno>
#include <exception>
#include <utility>

#include "host/worker/status_file.h"
#include "host/worker/workers.h"
#include "host/writes/second_core.h"
#include "support/raw_syscall.h"

namespace weft::host {
namespace {

pid_t kernelThreadId() { return static_cast<pid_t>(support::rawSyscall(SYS_gettid, 0, 0, 0)); }

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local Worker* Worker::current_ = nullptr;

Worker::Worker(bool mayBeAdopted, const ThreadView& view)
    : holds_(mayBeAdopted ? 0 : 1), id_(kernelThreadId()), view_(view), borrower_(id_) {
  Workers::all().add(*this);
  current_ = this;
}

Worker::~Worker() {
  returnToKernelThread(std::nullopt);
  current_ = nullptr;
  Workers::all().remove(*this);
  if (!adopted_) return;
  adopted_->unwatch(/*isReused=*/epoll_ < 0);
  countWorkers(-1);
}

// The parent's other threads may have held any lock, so their state is abandoned, not destroyed.
void Worker::restartInChild() {
  PriorityBorrower::forgetOtherThreads();
  ClientSocket::forgetAll();
  Outbox::forgetAll();
  forgetSecondCore();
  Worker* const self = current_;
  if (self == nullptr) return;
  [[maybe_unused]] const auto* abandoned = self->adopted_.release();
  self->epoll_ = -1;
  self->hasWaited_ = false;
  self->id_ = kernelThreadId();
  self->view_.usage = {};
  std::construct_at(&self->counters_);
  std::construct_at(&self->writes_);
  std::construct_at(&self->borrower_, self->id_);
  Workers::all().add(*self);
}

void Worker::forgetDescriptor(int fd) {
  if (Workers::all().waiters() == 0 || !Workers::all().isOwnProcess()) return;
  Workers::all().forEach([&](Worker& worker) {
    if (worker.epoll_ == fd) worker.epoll_ = -1;
  });
}

bool Worker::noteWait() {
  if (std::exchange(hasWaited_, true)) return false;
  Workers::all().addWaiter();
  return true;
}

bool Worker::adopt() {
  if (!Workers::all().isOwnProcess()) return false;
  if (adopted_) return true;
  auto made = std::make_unique<hosting::AdoptedThread>();
  {
    const SignalSafeLock lock(Workers::all().mutex_);
    adopted_ = std::move(made);
  }
  countWorkers(1);
  return true;
}

// Where threads share an instance, only the first to claim it moves to a core.
bool Worker::watch(int epoll) {
  if (epoll != epoll_.load(std::memory_order_relaxed)) {
    Workers& workers = Workers::all();
    const SignalSafeLock lock(workers.mutex_);
    adopted_->unwatch(/*isReused=*/epoll_.exchange(-1) < 0);
    for (const Worker* other = workers.first_; other != nullptr; other = other->next_) {
      if (other->epoll_ == epoll) return false;
    }
    epoll_.store(epoll);
  }
  return !isOnCore() || adopted_->watch(epoll);
}

// The watch begins with signals blocked, because a handler that left it by longjmp() would keep the
// run from ever ending. The run cannot be replaced from step W2 on.
bool Worker::moveToCore() {
  hasOwnMask_.store(false);
  adopted_->blockSignals();
  isAway_.store(true);
  if (!Workers::all().isGateOpen() || !mayBeAdopted() || !adopted_->watch(epoll_.load())) {
    isAway_.store(false);
    restoreSignals();
    return false;
  }
  PriorityBorrower::setOnCore(true);
  adopted_->moveToCore();
  keptCore_ = false;
  return true;
}

std::optional<int> Worker::wait(int epoll, epoll_event* events, int capacity, Deadline deadline) {
  if (adopted_) adopted_->pin();
  if (!isOnCore()) {
    hasOwnMask_.store(true);
  } else if (!writes_.isEmpty()) {
    writes_.endPass(core());
  }
  // A look without a wait needs no watch, and may be at another instance than the usual one.
  const bool waits = deadline.time() != Deadline::Clock::time_point();
  bool isReady = false;
  try {
    isReady = (isOnCore() || (waits && Workers::all().isGateOpen() && adopt())) && epoll >= 0 &&
              (!waits || watch(epoll));
  } catch (const std::bad_alloc&) {
    // The caller is C code, and can do without hosting.
  }
  if (!isReady || (!isOnCore() && !moveToCore())) {
    returnToKernelThread(Departure::kWait);
    return std::nullopt;
  }

  std::optional<long> result = waitOnCore(epoll, events, capacity, deadline);
  if (result) {
    writes_.beginPass(*result);
    unpin();
  } else {
    // The handler runs as the thread's own mask returns. Even one for a signal that came at the
    // last moment must end the wait, or the server would sleep on what the handler has noted.
    const auto cause = causeOfRecall();
    prepareToLeave();
    const bool hadSignal = adopted_->returnToKernelThread() || adopted_->hasPendingSignal();
    noteReturn(cause);
    restoreSignals();
    if (!hadSignal) return std::nullopt;
    result = -EINTR;
  }
  if (*result >= 0) return static_cast<int>(*result);
  errno = static_cast<int>(-*result);
  return -1;
}

// Returns what the system call would, or nothing if the thread has been recalled.
std::optional<long> Worker::waitOnCore(int epoll, epoll_event* events, int capacity,
                                       Deadline deadline) {
  // A worker that always has events would otherwise never let another run.
  if (keptCore_) adopted_->yield();
  for (keptCore_ = true;; keptCore_ = false) {
    adopted_->forgetReadiness();
    const long count =
        support::rawSyscall(SYS_epoll_pwait, epoll, reinterpret_cast<long>(events), capacity);
    const auto delay = adopted_->takeDelay();
    if (count == 0 && adopted_->isRecalled() && !deadline.hasPassed()) return std::nullopt;
    if (count == 0 && adopted_->awaitReadiness(deadline)) continue;
    if (const auto counted = count != 0 ? delay : adopted_->takeDelay()) {
      counters_.countDelay(*counted);
    }
    return count;
  }
}

void Worker::unpin() {
  if (isOnCore() && !adopted_->tryUnpin()) returnToKernelThread(causeOfRecall());
}

void Worker::passOnReading(int fd) {
  pinned([&] {
    if (isOnCore()) adopted_->noteReading(fd);
    return true;
  });
}

std::optional<Departure> Worker::causeOfRecall() const {
  return adopted_->hasSignal() ? Departure::kSignal : recallCause_.load();
}

void Worker::returnToKernelThread(std::optional<Departure> cause) {
  if (!adopted_) return;
  adopted_->pin();
  if (!isOnCore()) return;
  prepareToLeave();
  adopted_->returnToKernelThread();
  noteReturn(cause);
  restoreSignals();
}

void Worker::sleep(std::chrono::nanoseconds length) {
  writes_.sendNow(core());
  adopted_->sleep(length);
}

// On its own kernel thread the worker may start a process, or wait for one, that writes to its
// sockets.
void Worker::prepareToLeave() {
  writes_.sendNow(core());
  ClientSocket::doubtAllRoom();
}

void Worker::noteReturn(std::optional<Departure> cause) {
  if (cause) counters_.countDeparture(*cause);
  PriorityBorrower::setOnCore(false);
  isAway_.store(false);
}

void Worker::restoreSignals() {
  adopted_->restoreSignals();
  hasOwnMask_.store(true);
}

void Worker::answerRecall(ucontext_t& interrupted) {
  if (!adopted_->isRecalled() || !adopted_->pin()) return;
  const auto cause = causeOfRecall();
  prepareToLeave();
  adopted_->returnFromHandler(interrupted);
  noteReturn(cause);
  hasOwnMask_.store(true);
  // The server's handlers run as this one returns, and so see the code that was interrupted.
}

bool Worker::leaveCoreInHandler(ucontext_t& interrupted) {
  if (!adopted_->pin()) return false;
  prepareToLeave();
  adopted_->returnFromHandler(interrupted);
  noteReturn(Departure::kSignal);
  hasOwnMask_.store(true);
  return true;
}

std::chrono::nanoseconds Worker::timeOnCores() const {
  return adopted_ ? adopted_->timeOnCores() : std::chrono::nanoseconds();
}

std::chrono::nanoseconds Worker::cpuTimeOfTurn() const {
  return adopted_ ? adopted_->cpuTimeOfTurn() : std::chrono::nanoseconds();
}

bool Worker::recall(Urgency urgency, std::optional<Departure> cause) {
  if (!isAway_.load()) return false;
  recallCause_.store(cause);
  if (urgency == Urgency::kAtOnce) {
    adopted_->recallAtOnce();
  } else {
    adopted_->recall();
  }
  return true;
}

}  // namespace weft::host
