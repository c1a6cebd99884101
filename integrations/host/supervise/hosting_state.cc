#include "host/supervise/hosting_state.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstring>

#include "host/launch/self_launch.h"
#include "host/launch/settings.h"
#include "host/profiles/linked_code.h"
#include "host/profiles/server_profile.h"
#include "host/supervise/own_threads.h"
#include "host/supervise/spare_threads.h"
#include "host/supervise/supervisor.h"
#include "host/worker/brief_pause.h"
#include "host/worker/own_descriptors.h"
#include "host/worker/signal_actions.h"
#include "host/worker/status_file.h"
#include "host/worker/workers.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestWaitForStart = 250ms;
constexpr auto kLongestWaitForEnd = 3s;
constexpr auto kLongestWaitForRoom = 500ms;

// It only moves forward, except in a forked child. kSettled means that the first runtime has
// started, or that it is known why not.
enum Phase : std::uint32_t { kNotBegun, kStarting, kSettled, kEnded };

// A futex.
std::atomic<std::uint32_t> phase = kNotBegun;
// These two are sequentially consistent, so either endHosting() finds the supervisor, or the
// supervisor finds the reason.
std::atomic<const char*> reasonToEnd = nullptr;
std::atomic<Supervisor*> supervisor = nullptr;
std::atomic<pid_t> supervisorsThread = 0;
std::atomic<bool> hasBegun = false;
std::atomic<int> liveThreads = 1;
bool isForked = false;
// Outside a container, every process is taken for a server from main() on.
std::atomic<bool> isServer = false;
bool isContainersInit = false;
// It is cleared if a seccomp filter might kill for the attempt.
std::atomic<bool> mayTellArbiter = true;

void advanceTo(Phase next) {
  if (phase.load() >= next) return;
  phase.store(next);
  support::rawSyscall(SYS_futex, reinterpret_cast<long>(&phase), FUTEX_WAKE_PRIVATE, INT_MAX);
}

void awaitPhase(Phase wanted, Deadline deadline) {
  for (std::uint32_t seen = phase; seen < wanted && !deadline.hasPassed(); seen = phase) {
    support::futexWait(&phase, seen, deadline.time());
  }
}

// The parent of a forked child may have said it already.
void sayReasonToEnd() {
  static constinit std::atomic<const char*> said = nullptr;
  const char* const reason = reasonToEnd.load();
  if (*reason != '\0' && reason != settings().warningGiven && said.exchange(reason) != reason) {
    sayUnhosted(reason);
  }
}

// Gives up what a seccomp filter that `weft run` has not tried would break.
void heedFilter() {
  const FilterFindings& filter = ownFilter();
  if (!filter.mayHoldWrites) WriteHolder::choose(HoldWrites::kNever);
  if (filter.obstacle.empty()) return;
  mayTellArbiter = false;
  endHosting(filter.obstacle.c_str());
}

// Makes the checks that `weft run` would have made. Returns false if this is a server already.
bool admitServer() {
  if (isServer || !settings().isInContainer() || !Workers::all().isOwnProcess()) return false;
  if (hasHostingEnded()) {
    // The process may have installed a filter of its own.
    mayTellArbiter = false;
  } else {
    heedFilter();
    if (!settings().error.empty()) endHosting(settings().error.c_str());
    // The server has yet to pin its threads, and to change its root.
    if (!hasHostingEnded()) ownCpus();
  }
  if (hasHostingEnded()) sayReasonToEnd();
  return !isServer.exchange(true);
}

// An empty reason needs no report.
void reportEnd() {
  if (const char* const reason = reasonToEnd.load(); *reason != '\0' && isServer) {
    sayReasonToEnd();
    if (mayTellArbiter) settings().noteUnhosted(reason);
  }
  endSpareThreads();
  advanceTo(kEnded);
}

void supervise() {
  ::pthread_setname_np(::pthread_self(), "weft-supervisor");
  supervisorsThread = ::gettid();
  while (supervisor.load()->step(hasHostingEnded(), [] { advanceTo(kSettled); })) continue;
  Workers::all().setOpeningSoon(false);
  giveBackSignals();
  reportEnd();
}

// Returns whether the supervisor's thread runs.
bool startSupervisor() try {
  if (settings().hasNewFilter && !hasHostingEnded()) heedFilter();
  if (const char* obstacle = obstacleInLinkedCode()) endHosting(obstacle);
  if (hasHostingEnded()) return false;
  supervisor = new Supervisor;
  Workers::all().setOpeningSoon(true);
  if (startOwnThread(supervise, /*mayBeSpare=*/true) == 0) return true;
  Workers::all().setOpeningSoon(false);
  endHosting("Weft cannot start a thread; raise ulimit -u, TasksMax= or ulimit -v");
  return false;
} catch (const std::exception&) {
  endHosting("Weft cannot open a descriptor; raise ulimit -n");
  return false;
}

// The child has none of Weft's threads. It is hosted in its own right if it waits in epoll_wait().
void restartInChild() {
  supervisor = nullptr;
  closeOwnDescriptors();
  phase = kNotBegun;
  supervisorsThread = 0;
  liveThreads = 1;
  isForked = true;
  Workers::all().restartInChild();
  giveBackSignalsInChild();
  forgetSpareThreads();
  forgetStatusFile();
}

}  // namespace

void prepareHosting() {
  hosting::atForkInChild(restartInChild);
  if (settings().isInContainer()) {
    isContainersInit = ::getpid() == 1;
    return;
  }
  isServer = true;
  if (settings().error.empty()) return;
  endHosting(settings().error.c_str());
  // A daemon will have closed its standard error by the time that it waits.
  sayReasonToEnd();
}

void noteServing() {
  const int error = errno;
  if (admitServer() && mayTellArbiter) {
    settings().noteUnhosted(hasHostingEnded() ? reasonToEnd.load() : kHasNotWaited);
  }
  errno = error;
}

bool mayBeginHosting() { return isServer || isContainersInit || !settings().isInContainer(); }

void beginHosting() {
  admitServer();
  // The programs that a server runs have no business with its keeper.
  if (!hasBegun.exchange(true) && !hasHostingEnded()) settings().keeper.setInheritable(false);
  if (!Workers::all().isOwnProcess() || (profile().hostsOnlyChildren && !isForked)) return;
  if (std::uint32_t before = kNotBegun; phase.compare_exchange_strong(before, kStarting)) {
    if (!startSupervisor()) reportEnd();
  } else if (Supervisor* running = supervisor.load()) {
    running->wake();
  }
  if (settings().wantsNoArbiter()) {
    awaitPhase(kSettled, {});
  } else if (profile().startsRuntimeWithFirstThread) {
    static const Deadline deadline = kLongestWaitForStart;
    awaitPhase(kSettled, deadline);
  }
}

bool isOfServer() { return hasBegun; }

void endHosting(const char* reason) {
  const char* none = nullptr;
  if (!Workers::all().isOwnProcess() || !reasonToEnd.compare_exchange_strong(none, reason)) return;
  Workers::all().closeGate();
  if (Supervisor* running = supervisor.load()) running->wake();
}

void endHostingAndWait(const char* reason) {
  if (!Workers::all().isOwnProcess()) return;
  endHosting(reason);
  if (std::uint32_t before = kNotBegun; phase.compare_exchange_strong(before, kStarting)) {
    return reportEnd();
  }
  const Deadline deadline = kLongestWaitForEnd;
  awaitPhase(kEnded, deadline);
  while (hasOwnThreads() && !deadline.hasPassed()) pauseBriefly();
}

bool hasHostingEnded() { return reasonToEnd.load() != nullptr; }

void noteNewThread() { ++liveThreads; }

void noteEndOfThread() {
  if (--liveThreads == 0) endHosting("");
}

bool hasOwnThreads() {
  if (phase != kEnded) return phase != kNotBegun || hasSpareThreads();
  const pid_t thread = supervisorsThread;
  if (thread != 0 && support::rawSyscall(SYS_tgkill, ::getpid(), thread, 0) == 0) return true;
  supervisorsThread = 0;
  return false;
}

int withRoomForTask(const std::function<int()>& start) {
  int error = start();
  if (error != EAGAIN || !hasOwnThreads() || !Workers::all().isOwnProcess()) return error;
  endHostingAndWait(
      "it needs the threads or the memory that Weft had taken; raise ulimit -u, TasksMax= or "
      "ulimit -v");
  // The kernel still counts a thread for a moment after it has been joined.
  const Deadline deadline = kLongestWaitForRoom;
  while ((error = start()) == EAGAIN && !deadline.hasPassed()) pauseBriefly();
  return error;
}

}  // namespace weft::host
