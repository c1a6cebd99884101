#include "host/supervise/supervisor.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <bit>
#include <thread>

#include "host/launch/self_launch.h"
#include "host/launch/settings.h"
#include "host/profiles/server_profile.h"
#include "host/worker/descriptors.h"
#include "host/worker/signal_actions.h"
#include "host/worker/status_file.h"
#include "host/worker/workers.h"
#include "host/writes/second_core.h"
#include "support/cpu_quota.h"
#include "support/error.h"
#include "weft/policies.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;
using State = ArbiterContact::State;

// Workers that have not come back after this long are probably queued behind a stalled one.
constexpr auto kWaitBeforeEvacuation = 10ms;
constexpr auto kWaitBeforeInterrupt = 50ms;
// The pause after a failure to start doubles between these.
constexpr auto kShortestStartPause = 500ms;
constexpr auto kLongestStartPause = 16s;

constexpr const char* kStarting = "its runtime is starting";
constexpr const char* kSwitchedOff = "it was switched off; use `weft on`";
constexpr const char* kKeepsStalling =
    "its threads block or spin on a core instead of waiting in epoll_wait; have them wait through "
    "a call that Weft wraps";

const char* whyNoCoresAreAllowed() {
  if (support::cpuQuotaOf("self")) {
    return "it has a CPU limit, which would throttle a granted core; remove the limit (--cpus, "
           "limits.cpu or CPUQuota=)";
  }
  return settings().isInContainer()
             ? "the arbiter allows its container no cores; `weft status` on the host says why"
             : "the arbiter allows its user no cores; raise max_cores in the arbiter's "
               "configuration";
}

// It never falls, so threads that come and go cause neither reports nor restarts. A profile that
// starts the runtime before its workers exist cannot go by their number.
int expectedWorkers() {
  const int waiters = Workers::all().mostWaiters();
  if (!profile().startsRuntimeWithFirstThread) return waiters;
  return std::max(waiters, static_cast<int>(::sysconf(_SC_NPROCESSORS_CONF)));
}

// A policy that the user has named is left to decide alone.
bool maySendOnSecondCore() { return WriteHolder::isOn() && settings().policy.empty(); }

std::shared_ptr<CorePolicy> choosePolicy() {
  if (!settings().policy.empty()) return makePolicy(settings().policy);
  if (!maySendOnSecondCore()) return makeDefaultPolicy();
  return withSecondCore(makeDefaultPolicy(), [] { return Workers::all().waiters() == 1; });
}

}  // namespace

Supervisor::Supervisor()
    : bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      group_(settings().group),
      actedOn_(group_),
      whyNot_(kStarting),
      said_(settings().warningGiven) {
  if (!bell_) support::throwErrno("cannot create an eventfd; check ulimit -n");
  bell_.moveOutOfTheWay();
}

bool Supervisor::step(bool isEnding, void (*onSettled)()) {
  const bool hasContact = !isEnding && !settings().wantsNoArbiter();
  if (hasContact) contact_.update(Clock::now());
  if (isEnding) contact_.end();
  Clock::time_point now = Clock::now();
  if (isEnding) {
    wanted_.reset();
  } else {
    decide(now);
  }
  noteLongTurns(now);

  const bool isPending = hasContact && contact_.state() == State::kPending;
  const bool mayStart = wanted_ && now >= startAt_;
  if (!isGateOpen_ || running_ != wanted_) {
    Workers::all().setOpeningSoon((mayStart || isPending) && !pause_.isOn(now));
  }
  if (running_ != wanted_ || !running_ || pause_.isOn(now)) setGate(false, now);
  const bool areBack = isGateOpen_ || bringWorkersBack(isEnding, now);
  if (areBack && (running_ != wanted_ || !running_)) {
    run_.reset();
    running_.reset();
    if (mayStart) start();
    now = Clock::now();
  }
  if (isEnding && !run_) return false;
  if (areBack && run_ && !pause_.isOn(now)) setGate(true, now);

  const std::string why = whyUnhosted(now);
  if (hasContact) report(why, areBack, now);
  if (!isPending && !isEnding) say(why);
  if (areBack && !isPending) {
    Workers::all().setOpeningSoon(false);
    onSettled();
  }

  Clock::time_point due = hasContact ? contact_.due(now) : Clock::time_point::max();
  if (wanted_ && !run_) due = std::min(due, startAt_);
  if (pause_.isOn(now)) due = std::min(due, pause_.end());
  if (!areBack) {
    due = std::min(due, now + std::clamp<Clock::duration>((now - closedAt_) / 4, 200us, 100ms));
  }
  sleepUntil(due);
  return true;
}

void Supervisor::decide(Clock::time_point now) {
  const auto refuse = [&](const std::string& reason) {
    wanted_.reset();
    whyNot_ = reason;
  };
  const State state = contact_.state();
  const int cpus = static_cast<int>(ownCpus().size());
  if (settings().wantsNoArbiter() ||
      (state == State::kNeverSeen && settings().config.socket.empty())) {
    wanted_ = planFor(group_.settings.minCores, cpus);
    wanted_->isEmbedded = true;
  } else if (state == State::kAnswering) {
    const arbiter::ServerOrders& orders = contact_.orders();
    group_ = orders.group;
    if (!group_.settings.isOn) {
      // Whoever switches the server on again wants a fresh try.
      pause_ = {};
      return refuse(kSwitchedOff);
    }
    if (orders.allowedCores == 0) return refuse(whyNoCoresAreAllowed());
    wanted_ = planFor(orders.minCores, orders.allowedCores);
    // The arbiter may have dropped the runtime's connection, and kept the link.
    if (orders.isRegistered) registeredAt_ = now;
    if (now - registeredAt_ > 2 * contact_.patience()) running_.reset();
  } else if (state == State::kTooOld) {
    if (!group_.settings.isOn) return refuse(kSwitchedOff);
    wanted_ = planFor(group_.settings.minCores, cpus);
  } else if (state != State::kPending) {
    refuse(contact_.problem());
  }
}

// The runtime has a kernel thread for each core that it could hold, and more cores than workers are
// of no use, but for one that sends a single worker's replies. The bound is rounded up so that few
// of the workers that come later cause a restart.
Supervisor::Plan Supervisor::planFor(int minCores, int allowedCores) const {
  const arbiter::ServerSettings& ordered = group_.settings;
  const int useful = static_cast<int>(
      std::bit_ceil<unsigned>(std::max(expectedWorkers(), maySendOnSecondCore() ? 2 : 1)));
  const int maxCores = std::min({ordered.maxCores, allowedCores, std::max(useful, minCores)});
  return {.minCores = std::min(minCores, maxCores),
          .maxCores = maxCores,
          .priority = ordered.priority,
          .mode = static_cast<Mode>(ordered.mode)};
}

void Supervisor::noteLongTurns(Clock::time_point now) {
  if (hasStall_.exchange(false) && isGateOpen_ && Workers::all().waiters() > 1) {
    pause_.noteStall(now);
  }
  if (!hasLongTurn_.exchange(false) || !hasCpuTimers_) return;
  Workers::all().forEach([](Worker& worker) {
    // One that is only blocked needs no timer to expire, and the signal would cut its call short.
    if (worker.cpuTimeOfTurn() < profile().longestTurn) return;
    worker.recall(Worker::Urgency::kAtOnce, Departure::kStall);
  });
}

// The worker that stalls a core is not interrupted, because a signal would end some system calls
// early. It comes back at its next wait. Only the end of hosting cannot wait for that.
bool Supervisor::bringWorkersBack(bool isEnding, Clock::time_point now) {
  if (!run_) return true;
  const bool isStall = pause_.end() > closedAt_;
  const bool isUrgent = isEnding && now - closedAt_ >= kWaitBeforeInterrupt;
  if (!Workers::all().recallAll(isUrgent ? Worker::Urgency::kAtOnce : Worker::Urgency::kAtNextWait,
                                isStall ? std::optional(Departure::kStall) : std::nullopt)) {
    run_->endEvacuation();
    return true;
  }
  if (isStall || now - closedAt_ >= kWaitBeforeEvacuation) run_->evacuate();
  return false;
}

void Supervisor::start() try {
  Config config = settings().config;
  config.socket = wanted_->isEmbedded ? "none" : settings().socket();
  config.minCores = wanted_->minCores;
  config.maxCores = wanted_->maxCores;
  config.priority = wanted_->priority;
  config.mode = wanted_->mode;
  config.policy = keepStatusFile(settings().statusFile, choosePolicy());
  // Only held writes use io_uring.
  if (!WriteHolder::isOn() || !ownFilter().mayTryIoUring) config.ioUring = false;
  // A new run would write over the trace of the first.
  if (hasStarted_) config.trace.clear();

  takeOverSignals();
  const RaisedLimit room;
  run_ = std::make_unique<hosting::HostedRun>(
      config, hosting::HostedRun::Options{
                  .connection = wanted_->isEmbedded ? -1 : connectToArbiter().release(),
                  .tunesScheduler = ownFilter().mayTuneScheduler,
                  .onLongTurn =
                      [this](bool leavesNoCore) {
                        hasLongTurn_ = true;
                        if (leavesNoCore) hasStall_ = true;
                        const bool holdsUpOthers = leavesNoCore && Workers::all().waiters() > 1;
                        if (hasCpuTimers_ || (holdsUpOthers && Workers::all().isGateOpen())) wake();
                      },
                  .longTurn = profile().longestTurn,
                  .onTick = WriteHolder::sendOverdue});
  running_ = wanted_;
  registeredAt_ = Clock::now();
  hasStarted_ = true;
  startError_.clear();
  startPause_ = {};
  if (!std::exchange(said_, {}).empty()) sayHosted();
} catch (const std::exception& error) {
  startError_ = error.what();
  startPause_ =
      std::clamp<Clock::duration>(2 * startPause_, kShortestStartPause, kLongestStartPause);
  startAt_ = Clock::now() + startPause_;
}

void Supervisor::setGate(bool isOpen, Clock::time_point now) {
  if (std::exchange(isGateOpen_, isOpen) == isOpen) return;
  if (isOpen) {
    hasStall_ = false;
    Workers::all().openGate();
  } else {
    closedAt_ = now;
    Workers::all().closeGate();
  }
}

// A short spell on the workers' own kernel threads is not worth a word.
std::string Supervisor::whyUnhosted(Clock::time_point now) const {
  if (!run_) return wanted_ ? startError_ : whyNot_;
  const bool isLong = now - closedAt_ >= 1s || (pause_.isOn(now) && pause_.length() >= 1s);
  return !isGateOpen_ && isLong ? kKeepsStalling : "";
}

void Supervisor::report(const std::string& why, bool isSettled, Clock::time_point now) {
  if (isSettled) actedOn_ = group_;
  contact_.report({.group = actedOn_,
                   .whyUnhosted = why,
                   .workers = expectedWorkers(),
                   .counters = Workers::all().counters(),
                   .holdsWrites = run_ != nullptr && WriteHolder::isOn()},
                  now);
}

void Supervisor::say(const std::string& reason) {
  // Whoever switches a server off knows it.
  if (reason == kSwitchedOff || reason == kStarting || reason.empty() || reason == said_) return;
  sayUnhosted(said_ = reason);
}

void Supervisor::sleepUntil(Clock::time_point time) {
  pollfd entries[] = {{.fd = bell_.get(), .events = POLLIN},
                      {.fd = contact_.fd(), .events = POLLIN}};
  const timespec left = support::toTimespec(std::max(time - Clock::now(), Clock::duration()));
  const bool isTimed = time != Clock::time_point::max();
  // The call fails at once in a server that has set its limit on open files to zero.
  if (::ppoll(entries, std::size(entries), isTimed ? &left : nullptr, nullptr) < 0 ||
      (entries[0].revents & POLLNVAL) != 0) {
    std::this_thread::sleep_until(std::min(time, Clock::now() + 50ms));
  }
  eventfd_t rings = 0;
  if (entries[0].revents != 0) ::eventfd_read(bell_.get(), &rings);
}

void Supervisor::wake() {
  const eventfd_t one = 1;
  support::rawSyscall(SYS_write, bell_.get(), reinterpret_cast<long>(&one), sizeof one);
}

}  // namespace weft::host
