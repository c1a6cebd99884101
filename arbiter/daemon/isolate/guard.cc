#include "daemon/isolate/guard.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <utility>
#include <vector>

#include "daemon/os/cpu_alarm.h"
#include "daemon/os/usage_meter.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;
using State = ProtectedThread::State;

// docs/arbiter.md states these.
constexpr Duration kReviewPeriod = 100ms;
// The kernel stalls a real-time thread that leaves others under 50 ms of a second. A holder may go
// for two periods before its windows start, so these must give 50 ms in the remaining 800.
constexpr Duration kWindow = 1ms;
constexpr Duration kBetweenWindows = 13ms;
// With no holder and only idle shared threads, the guard "dozes": it sleeps until one of their
// processes has used kAlarmAfter of CPU time. The kernel checks that only at its timer ticks, which
// a thread could dodge, so the guard also looks after kLongestDoze.
constexpr Duration kAlarmAfter = 10ms;
constexpr Duration kLongestDoze = 1s;
// The share of a CPU below which the shared threads, all together, count as idle.
constexpr double kIdleBelow = 0.05;
// Whether a holder slept does not matter below this share, so the guard saves the time to find out.
constexpr double kHolderDetailsFrom = 0.2;

// Holds an entry's lock, if the entry was active and still has the expected thread.
class EntryLock {
 public:
  EntryLock(ProtectedThread& entry, std::uint32_t occupant) : entry_(entry) {
    State expected = State::kActive;
    locked_ = entry.state.compare_exchange_strong(expected, State::kGuard);
    matches_ = locked_ && entry.occupant == occupant;
  }
  EntryLock(const EntryLock&) = delete;
  EntryLock& operator=(const EntryLock&) = delete;
  ~EntryLock() {
    if (locked_) entry_.state = State::kActive;
  }

  explicit operator bool() const { return matches_; }

 private:
  ProtectedThread& entry_;
  bool locked_ = false;
  bool matches_ = false;
};

// What the guard knows about the thread of one entry. If the daemon refills the entry while this is
// being made, `occupant` is out of date, and the next review starts again.
struct Watch {
  Watch(ProtectedThread& watched, TimePoint now)
      : entry(watched), occupant(entry.occupant), meter(entry.pid, entry.tid, now) {}

  ProtectedThread& entry;
  const std::uint32_t occupant;
  UsageMeter meter;
  // The thread has ended, though the daemon has not yet freed the entry.
  bool ended = false;
};

// A Watch on the holder of one core.
struct HolderWatch : Watch {
  using Watch::Watch;
  // A holder that is only niced starves nobody.
  bool needsWindows() const { return verdict.needsWindows && entry.priority > kBestNice; }

  HolderVerdict verdict;
  bool measured = false;
};

// A Watch on a shared thread.
struct SharedWatch : Watch {
  SharedWatch(ProtectedThread& watched, TimePoint now) : Watch(watched, now), alarm(entry.pid) {}
  CpuAlarm alarm;
  // The guard's last decision.
  bool raised = false;
};

// The state of the guard process, which has one thread.
class Guard {
 public:
  Guard(ProtectionTable& table, int socket) : table_(table), socket_(socket) {
    sigset_t alarm;
    ::sigemptyset(&alarm);
    ::sigaddset(&alarm, CpuAlarm::kSignal);
    ::sigprocmask(SIG_BLOCK, &alarm, nullptr);
    alarms_.reset(::signalfd(-1, &alarm, SFD_NONBLOCK));
  }

  // Returns when the daemon has gone.
  void run() {
    wakeDaemon();
    do {
      const TimePoint now = Clock::now();
      if (now >= windowAt_) switchWindow();
      if (now >= reviewAt_) review(now);
    } while (sleepUntil(std::min(reviewAt_, windowAt_)));
  }

 private:
  void wakeDaemon() const { ::send(socket_, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

  // False if the daemon has gone.
  bool sleepUntil(TimePoint deadline) {
    const std::chrono::nanoseconds left = std::max(deadline - Clock::now(), Duration{});
    const timespec timeout{left / 1s, (left % 1s).count()};
    pollfd sources[] = {{.fd = socket_, .events = POLLIN}, {.fd = alarms_.get(), .events = POLLIN}};
    if (::ppoll(sources, std::size(sources), &timeout, nullptr) <= 0) return true;
    if ((sources[0].revents & ~POLLIN) != 0) return false;
    for (const pollfd& source : sources) {
      char bytes[8 * sizeof(signalfd_siginfo)];
      if (source.revents != 0 && ::read(source.fd, bytes, sizeof bytes) == 0) return false;
    }
    // This ends a doze. It never shortens a period, in which a brief burst would look like
    // overload.
    reviewAt_ = reviewedAt_ + kReviewPeriod;
    return true;
  }

  void review(TimePoint now) {
    table_.guardSeen = reviewedAt_ = now;
    table_.guardDozes = false;
    daemonHangs_ = now - table_.daemonSeen.load() > kGuardPatience;
    const std::uint32_t uses = countUses();
    reviewHolders(now);
    const bool sharedAreIdle = reviewShared(now);
    if (std::exchange(hasNews_, false)) wakeDaemon();

    reviewAt_ = now + kReviewPeriod;
    if (!holders_.empty() || !sharedAreIdle || !alarms_) return;
    for (auto& [index, watch] : shared_) {
      if (!watch.ended && !watch.alarm.set(kAlarmAfter)) return;
    }
    // The daemon counts a use and then reads guardDozes, so one of the two sees the other's write.
    table_.guardDozes = true;
    if (countUses() == uses) reviewAt_ = now + kLongestDoze;
  }

  std::uint32_t countUses() const {
    std::uint32_t uses = 0;
    for (const auto entries : {table_.usedHolders(), table_.usedShared()}) {
      for (const ProtectedThread& entry : entries) uses += entry.uses;
    }
    return uses;
  }

  void reviewHolders(TimePoint now) {
    const auto entries = table_.usedHolders();
    holderShares_.assign(entries.size(), 0);
    holderUses_.resize(entries.size());
    for (std::size_t cpu = 0; cpu < entries.size(); ++cpu) {
      // A core that is free at this moment may have been held for all the rest of the period.
      const std::uint32_t uses = entries[cpu].uses;
      const bool grantedAgain = std::exchange(holderUses_[cpu], uses) != uses;
      if (grantedAgain || entries[cpu].state != State::kFree) {
        reviewHolder(cpu, grantedAgain, now);
      } else {
        holders_.erase(cpu);
      }
    }
    const auto needsWindows = [](const auto& held) { return held.second.needsWindows(); };
    if (windowAt_ == kNever && std::ranges::any_of(holders_, needsWindows)) {
      windowAt_ = now + kBetweenWindows;
    }
  }

  void reviewHolder(std::size_t cpu, bool grantedAgain, TimePoint now) {
    ProtectedThread& entry = table_.holders[cpu];
    auto found = holders_.find(cpu);
    if (found == holders_.end() || found->second.occupant != entry.occupant ||
        (grantedAgain && found->second.ended)) {
      // A new holder has not been measured. The guard assumes the worst of it if its core is
      // dedicated, or if the core changes hands too often for any holder to be measured.
      const bool changesOften = found != holders_.end() && !found->second.measured;
      holders_.erase(cpu);
      found = holders_.try_emplace(cpu, entry, now).first;
      found->second.verdict.needsWindows = changesOften || !entry.lent;
    } else if (auto usage = measure(found->second, now)) {
      HolderWatch& watch = found->second;
      if (usage->runnable >= kHolderDetailsFrom) watch.meter.addDetails(*usage);
      watch.verdict = judgeHolder(*usage, watch.verdict);
      watch.measured = true;
      holderShares_[cpu] = usage->running;
    }

    HolderWatch& watch = found->second;
    // A daemon that hangs may hold the lock.
    if (daemonHangs_ && entry.state == State::kDaemon) entry.lower();
    const EntryLock lock(entry, watch.occupant);
    if (!lock) return;
    if (entry.lent) hasNews_ |= entry.busy.exchange(watch.verdict.busy) != watch.verdict.busy;
    setRaised(watch, !daemonHangs_ && !(windowIsOpen_ && watch.needsWindows()));
  }

  // Opens or closes the window, for all the holders that need one.
  void switchWindow() {
    windowIsOpen_ = !windowIsOpen_;
    bool needed = false;
    for (auto& [cpu, watch] : holders_) {
      if (!watch.needsWindows()) continue;
      needed = true;
      // A core that has changed hands since the last review keeps its windows until the next.
      std::optional<Watch> successor;
      if (watch.occupant != watch.entry.occupant) successor.emplace(watch.entry, Clock::now());
      Watch& holder = successor ? *successor : watch;
      if (const EntryLock lock{holder.entry, holder.occupant}) {
        setRaised(holder, !windowIsOpen_ && !daemonHangs_);
      }
    }
    windowIsOpen_ &= needed;
    windowAt_ = needed ? Clock::now() + (windowIsOpen_ ? kWindow : kBetweenWindows) : kNever;
  }

  // True if the shared threads are all raised and idle.
  bool reviewShared(TimePoint now) {
    bool lostTrack = false;
    bool settled = true;
    std::vector<SharedWatch*> watches;
    std::vector<SharedThread> threads;
    double total = 0;
    const auto entries = table_.usedShared();
    for (std::size_t index = 0; index < entries.size(); ++index) {
      ProtectedThread& entry = entries[index];
      const State state = entry.state;
      const auto found = shared_.find(index);
      if (found != shared_.end() && state != State::kFree &&
          found->second.occupant == entry.occupant) {
        SharedWatch& watch = found->second;
        if (const auto usage = measure(watch, now)) {
          watches.push_back(&watch);
          threads.push_back({.usage = *usage, .cpu = -1, .raised = watch.raised});
          total += usage->running;
          settled &= watch.raised;
        } else {
          lostTrack |= std::exchange(watch.raised, false);
        }
        continue;
      }
      lostTrack |= found != shared_.end() && found->second.raised;
      shared_.erase(index);
      if (state == State::kFree) continue;
      // A new thread is raised only after it has been calm for a period. It is raised already if
      // this guard replaces another.
      shared_.try_emplace(index, entry, now).first->second.raised = entry.raised;
      settled = false;
    }

    const double busiestHolder = holderShares_.empty() ? 0 : std::ranges::max(holderShares_);
    if (!settled || SharedThreadLimit::needsDetails(total, busiestHolder)) {
      for (std::size_t index = 0; index < threads.size(); ++index) {
        threads[index].cpu = watches[index]->meter.addDetails(threads[index].usage);
      }
    }
    limit_.review(threads, holderShares_, lostTrack);
    for (std::size_t index = 0; index < threads.size(); ++index) {
      SharedWatch& watch = *watches[index];
      watch.raised = threads[index].raised;
      if (const EntryLock lock{watch.entry, watch.occupant}) {
        setRaised(watch, watch.raised);
      } else if (!watch.raised && watch.entry.state == State::kDaemon) {
        // The daemon is about to do the same, unless this very thread starves it.
        watch.entry.lower();
      }
    }
    return settled && limit_.calm() && total < kIdleBelow;
  }

  std::optional<Usage> measure(Watch& watch, TimePoint now) {
    const auto usage = watch.meter.measure(now);
    if (usage || watch.ended) return usage;
    if (const EntryLock lock{watch.entry, watch.occupant}) {
      // The thread may have called exec, and live on under another number.
      watch.entry.lower();
      watch.ended = true;
    }
    return std::nullopt;
  }

  // The caller holds the entry's lock.
  void setRaised(Watch& watch, bool raised) {
    ProtectedThread& entry = watch.entry;
    if (watch.ended || entry.priority == ProtectedThread::kUntouched) return;
    if (!raised) {
      if (entry.raised) entry.lower();
      return;
    }
    if (entry.refusal != 0 || (entry.raised && isRaised(entry.tid, entry.priority))) return;
    // The thread may have chosen another policy meanwhile, or ended and left its number to another.
    const auto policy = ordinaryPolicyOf(entry.tid);
    if (!policy || !watch.meter.threadExists()) return;
    if (!isRaised(entry.tid, entry.priority)) entry.earlier = *policy;
    if (entry.raise() || errno == ESRCH) return;
    entry.refusal = errno;
    hasNews_ = true;
  }

  ProtectionTable& table_;
  const int socket_;
  support::FileDescriptor alarms_;

  // By CPU number: the holders, their running shares in the last period, and their entries' `uses`
  // at the last review.
  std::map<std::size_t, HolderWatch> holders_;
  std::vector<double> holderShares_;
  std::vector<std::uint32_t> holderUses_;
  // By index in the table.
  std::map<std::size_t, SharedWatch> shared_;
  SharedThreadLimit limit_;

  TimePoint reviewedAt_;
  TimePoint reviewAt_;
  // When the window next opens or closes. kNever while no holder needs one.
  TimePoint windowAt_ = kNever;
  bool windowIsOpen_ = false;
  bool daemonHangs_ = false;
  // The table has a finding that the daemon has not been woken for.
  bool hasNews_ = false;
};

}  // namespace

// The daemon may have had other threads when it forked. The C library keeps malloc usable after
// that, and the guard uses nothing else that takes a lock. It inherits the daemon's signal mask,
// which blocks the signals that ask for a stop.
void runGuard(ProtectionTable& table, int socket) {
  ::dup2(socket, STDIN_FILENO);
  ::closefrom(STDIN_FILENO + 1);
  // A signal to the daemon's process group must not reach the guard too.
  ::setsid();
  ::prctl(PR_SET_NAME, "weft-guard");
  int status = 0;
  try {
    Guard(table, STDIN_FILENO).run();
  } catch (...) {
    // An exception must not unwind into this process's copy of the daemon.
    status = 1;
  }
  table.lowerAll();
  ::_exit(status);
}

}  // namespace weft::arbiter
