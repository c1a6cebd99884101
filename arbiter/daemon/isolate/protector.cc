#include "daemon/isolate/protector.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "daemon/isolate/guard.h"
#include "daemon/os/log.h"
#include "daemon/os/process.h"
#include "daemon/os/usage_meter.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;
using State = ProtectedThread::State;

constexpr Duration kCostOfAStart = 1s;
constexpr int kGuardStartMs = 5000;
// The guard holds a lock for a few system calls, so one that takes this long is stuck.
constexpr Duration kLongestLock = 200ms;
// Even when it dozes, the guard reviews every second.
constexpr Duration kLongestGuardSilence = 3s;

bool isInUse(const ProtectedThread& entry) { return entry.state != State::kFree; }

}  // namespace

Protector::Protector(Poller& poller, std::uint64_t token)
    : poller_(poller),
      token_(token),
      table_(static_cast<ProtectionTable*>(::mmap(nullptr, sizeof(ProtectionTable),
                                                  PROT_READ | PROT_WRITE,
                                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0))),
      starts_(10 * kCostOfAStart) {
  if (table_ == MAP_FAILED) support::throwErrno("cannot map the guard's table");
}

Protector::~Protector() {
  stopGuard();
  ::munmap(table_, sizeof(ProtectionTable));
}

void Protector::setReserved(const support::CpuList& reserved) {
  reserved_ = reserved;
  if (hasGuard()) support::setAffinity(reserved_, guard_);
}

bool Protector::hasSharedThreads() const {
  return std::ranges::any_of(table_->usedShared(), isInUse);
}

void Protector::fillIn(ProtectedThread& entry, pid_t pid, pid_t tid, int priority) {
  WEFT_CHECK(!isInUse(entry), "two threads were protected through one entry");
  const auto earlier = ordinaryPolicyOf(tid);
  const bool sameThread = entry.pid == pid && entry.tid == tid;
  entry.pid = pid;
  entry.tid = tid;
  entry.priority = earlier ? priority : ProtectedThread::kUntouched;
  entry.earlier = earlier.value_or(OrdinaryPolicy{});
  entry.busy = false;
  entry.refusal = 0;
  if (!sameThread) ++entry.occupant;
  entry.state = State::kDaemon;
  ++entry.uses;
  guardIsBehind_ = true;
}

ProtectedThread& Protector::protectHolder(int cpu, pid_t pid, pid_t tid, Method method, bool lent) {
  ProtectedThread& entry = table_->holders.at(cpu);
  table_->holdersUsed = std::max<std::size_t>(table_->holdersUsed, cpu + 1);
  table_->daemonSeen = Clock::now();
  entry.lent = lent;
  fillIn(entry, pid, tid, method == Method::kRealTime ? kHolderPriority : kBestNice);
  if (hasGuard() && !entry.raise() && errno != ESRCH) entry.refusal = errno;
  entry.state = State::kActive;
  return entry;
}

ProtectedThread& Protector::protectShared(pid_t pid, pid_t tid, Method method) {
  if (method == Method::kNice) return addShared(pid, tid, kBestNice);
  const pid_t self = ::getpid();
  if (daemon_ == nullptr && !limitsRealTime(self))
    daemon_ = &addShared(self, self, kDaemonPriority);
  return addShared(pid, tid, kSharedThreadPriority);
}

ProtectedThread& Protector::addShared(pid_t pid, pid_t tid, int priority) {
  const auto entry = std::ranges::find_if_not(table_->shared, isInUse);
  WEFT_CHECK(entry != table_->shared.end(), "there are more shared threads than applications");
  table_->sharedUsed =
      std::max<std::size_t>(table_->sharedUsed, entry - table_->shared.begin() + 1);
  // Even the same thread as before must start afresh, without the guard's earlier verdict.
  entry->tid = 0;
  fillIn(*entry, pid, tid, priority);
  entry->state = State::kActive;
  return *entry;
}

void Protector::end(ProtectedThread& entry) {
  lock(entry);
  entry.lower();
  entry.state = State::kFree;
}

void Protector::lock(ProtectedThread& entry) {
  TimePoint giveUpAt = kNever;
  for (State seen = State::kActive; !entry.state.compare_exchange_strong(seen, State::kDaemon);
       seen = State::kActive) {
    WEFT_CHECK(seen == State::kGuard, "a thread's protection was ended twice");
    const TimePoint now = Clock::now();
    giveUpAt = std::min(giveUpAt, now + kLongestLock);
    // This sleeps for a moment, and is cut short only if the guard has died.
    pollfd guard{.fd = toGuard_.get(), .events = POLLRDHUP};
    const timespec moment{.tv_nsec = 20'000};
    if (::ppoll(&guard, 1, &moment, nullptr) > 0 || now >= giveUpAt) stopGuard();
  }
}

bool Protector::handleEvent() {
  char bytes[256];
  const ssize_t length = ::read(toGuard_.get(), bytes, sizeof bytes);
  if (hasGuard() && (length == 0 || (length < 0 && errno != EAGAIN))) {
    logWarning("the guard process has died; starting another");
    stopGuard();
  }
  return length > 0;
}

TimePoint Protector::catchUp(TimePoint now) {
  table_->daemonSeen = now;
  if (daemon_ != nullptr && std::ranges::count_if(table_->usedShared(), isInUse) == 1) {
    end(*std::exchange(daemon_, nullptr));
  }

  // The guard's silence is timed from when the daemon noticed it, in case both were held up.
  if (table_->guardSeen.load() >= guardOwesSince_ || guardOwesSince_ == kNever)
    guardOwesSince_ = now;
  if (hasGuard() && now - guardOwesSince_ > kLongestGuardSilence) {
    logWarning("the guard process hangs; starting another");
    stopGuard();
  }
  if (!hasGuard() && now >= starts_.readyAt()) startGuard(now);
  if (!hasGuard()) return starts_.readyAt();

  if (std::exchange(guardIsBehind_, false) && table_->guardDozes.exchange(false)) {
    ::send(toGuard_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  return kNever;
}

void Protector::startGuard(TimePoint now) {
  starts_.spend(kCostOfAStart, now);
  guardOwesSince_ = kNever;
  try {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0) {
      support::throwErrno("cannot make a socket");
    }
    toGuard_.reset(ends[0]);
    support::FileDescriptor toDaemon(ends[1]);
    poller_.add(toGuard_.get(), token_);
    guard_ = ::fork();
    if (guard_ == 0) runGuard(*table_, toDaemon.get());
    if (guard_ < 0) support::throwErrno("cannot fork");
  } catch (const std::exception& error) {
    logWarning(std::string("no thread is protected until the guard process starts: ") +
               error.what() + "; raise the arbiter's limits");
    return stopGuard();
  }

  support::setAffinity(reserved_, guard_);
  whyNotRealTime_.reset();
  if (!UsageMeter::isSupported()) {
    whyNotRealTime_ = "the kernel does not measure threads; use one with CONFIG_SCHED_INFO";
  } else if (!raiseThread(guard_, kGuardPriority)) {
    whyNotRealTime_ = std::string("the kernel refuses real-time priority (") +
                      std::strerror(errno) +
                      "); allow real-time scheduling in the arbiter's unit and cgroup";
  }
  // A guard that is not real-time must keep real-time threads from being raised again.
  for (const auto entries : {table_->usedHolders(), table_->usedShared()}) {
    for (ProtectedThread& entry : entries) {
      if (whyNotRealTime_ && entry.priority > kBestNice) entry.refusal = EPERM;
    }
  }
  // Wait for the guard's first byte, which says that it has closed its copies of the daemon's
  // descriptors. The event loop reads the byte, and so looks at the entries.
  pollfd guard{.fd = toGuard_.get(), .events = POLLIN};
  ::poll(&guard, 1, kGuardStartMs);
  ::send(toGuard_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

// No thread stays raised without a guard. The next guard raises them again.
void Protector::stopGuard() {
  if (hasGuard()) {
    ::kill(guard_, SIGKILL);
    // A guard that is frozen or traced can take long to end. Until it has, it may still raise a
    // thread, so they are all lowered once more afterwards.
    table_->lowerAll();
    TEMP_FAILURE_RETRY(::waitpid(guard_, nullptr, 0));
  }
  guard_ = -1;
  toGuard_.reset();
  table_->lowerAll();
  for (const auto entries : {table_->usedHolders(), table_->usedShared()}) {
    for (ProtectedThread& entry : entries) {
      if (entry.state == State::kGuard) entry.state = State::kActive;
    }
  }
}

}  // namespace weft::arbiter
