#include "daemon/isolate/real_time_grants.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <span>

#include "support/cpu_list.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

constexpr int kPolicy = SCHED_FIFO | SCHED_RESET_ON_FORK;
constexpr sched_param kHolderPriority{1};
constexpr sched_param kGuardPriority{2};
constexpr int kGuardPatienceMs = 1000;
constexpr std::size_t kCpus = support::kCpuNumberLimit;

bool isRealTime(pid_t tid) {
  sched_param now{};
  return ::sched_getscheduler(tid) == kPolicy && ::sched_getparam(tid, &now) == 0 &&
         now.sched_priority == kHolderPriority.sched_priority;
}

// The kernel has kept the thread's nice value meanwhile.
void demote(pid_t tid, int policy) {
  const sched_param none{};
  if (isRealTime(tid)) ::sched_setscheduler(tid, policy, &none);
}

bool isOrdinary(int policy) {
  policy &= ~SCHED_RESET_ON_FORK;
  return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
}

}  // namespace

void revokeRealTime(pid_t tid) { demote(tid, SCHED_OTHER); }

void RealTimeGrants::Holder::revoke() const {
  const pid_t thread = tid;
  if (thread == 0) return;
  demote(thread, policy);
  // A thread that calls exec keeps its policy, and takes the number of its process.
  if (::sched_getscheduler(thread) < 0) demote(pid, policy);
}

RealTimeGrants::RealTimeGrants()
    : holders_(static_cast<Holder*>(::mmap(nullptr, kCpus * sizeof(Holder), PROT_READ | PROT_WRITE,
                                           MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  if (holders_ == MAP_FAILED) support::throwErrno("cannot map the guard's table");
}

RealTimeGrants::~RealTimeGrants() {
  stopGuard();
  ::munmap(holders_, kCpus * sizeof(Holder));
}

bool RealTimeGrants::give(int cpu, pid_t pid, pid_t tid) {
  Holder& holder = holders_[cpu];
  const int policy = ::sched_getscheduler(tid);
  if (policy < 0) return false;
  if (!isOrdinary(policy)) return true;
  if (holder.tid != tid) {
    take(cpu);

    holder.pid = pid;
    holder.policy = policy;
    holder.tid = tid;
    ++given_;
  }
  if (alertGuard() && ::sched_setscheduler(tid, kPolicy, &kHolderPriority) == 0) return true;
  const int cause = errno;
  take(cpu);
  errno = cause;
  return false;
}

void RealTimeGrants::take(int cpu) {
  Holder& holder = holders_[cpu];
  holder.revoke();
  if (holder.tid.exchange(0) != 0) --given_;
}

void RealTimeGrants::reassure() {
  if (given_ > 0) alertGuard();
}

// Starts one if there is none, or it has been killed.
bool RealTimeGrants::alertGuard() {
  if (toGuard_ && (::write(toGuard_.get(), "", 1) == 1 || errno == EAGAIN)) return true;
  stopGuard();
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
  const support::FileDescriptor fromDaemon(ends[0]);
  toGuard_.reset(ends[1]);
  guard_ = ::fork();
  if (guard_ == 0) guard(fromDaemon.get());
  // Above the threads that it guards, so that none of them can keep it from running.
  if (guard_ > 0 && ::sched_setscheduler(guard_, SCHED_FIFO, &kGuardPriority) == 0) return true;
  const int cause = errno;
  stopGuard();
  errno = cause;
  return false;
}

void RealTimeGrants::stopGuard() {
  if (guard_ > 0) {
    ::kill(guard_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(guard_, nullptr, 0));
  }
  guard_ = -1;
  toGuard_.reset();
}

// The daemon may have had other threads, so this makes only system calls. It inherits the daemon's
// mask, which blocks the signals that ask for a stop.
void RealTimeGrants::guard(int pipe) const {
  ::dup2(pipe, STDIN_FILENO);
  ::closefrom(STDIN_FILENO + 1);
  // Out of reach of a signal to the daemon's process group.
  ::setsid();
  ::prctl(PR_SET_NAME, "weft-guard");
  for (int timeoutMs = kGuardPatienceMs;;) {
    pollfd daemon{.fd = STDIN_FILENO, .events = POLLIN};
    const bool silent = TEMP_FAILURE_RETRY(::poll(&daemon, 1, timeoutMs)) == 0;
    char alerts[256];
    const bool dead = !silent && ::read(STDIN_FILENO, alerts, sizeof alerts) == 0;
    if (silent || dead) {
      for (const Holder& holder : std::span(holders_, kCpus)) holder.revoke();
    }
    if (dead) ::_exit(0);
    timeoutMs = silent ? -1 : kGuardPatienceMs;
  }
}

}  // namespace weft::arbiter
