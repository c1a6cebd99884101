#include "daemon/serve/core_thread.h"

#include <sched.h>

#include <utility>

#include "daemon/os/log.h"
#include "protocol/futex.h"

namespace weft::arbiter {

CoreThread::CoreThread(const Context& app, const std::string& group, GrantEntry& entry, pid_t tid,
                       pid_t ownTid)
    : app_(app),
      entry_(entry),
      tid_(tid),
      ownTid_(ownTid),
      cpuset_(app.cpusets.addThread(group)),
      loan_(app.process.pid(), tid, app.leftOnLoan) {}

CoreThread::~CoreThread() { app_.cpusets.removeThread(cpuset_); }

bool CoreThread::attach() const {
  return app_.process.hasThread(tid_) &&
         app_.cpusets.hierarchy().moveThread(tid_, cpuset_.file.group());
}

void CoreThread::sweep(pid_t keep) const {
  const Hierarchy& hierarchy = app_.cpusets.hierarchy();
  for (const pid_t tid : hierarchy.threads(cpuset_.file.group())) {
    if (tid != keep) hierarchy.moveThread(tid, app_.rest.file.group());
  }
}

void CoreThread::prepare(int cpu) {
  cpu_ = cpu;
  app_.cpusets.dedicate(cpuset_, cpu);
}

void CoreThread::wakeEarly() { futexWakeOne(entry_.state); }

CoreThread::Outcome CoreThread::grant(int cpu, bool lent) {
  prepare(cpu);
  // Never name a core to a thread that is not confined to it.
  if (!isConfined() && !reconfine()) {
    // The first failure is most often a thread that is exiting.
    if (++failures_ == 2) logWarning(describeLoss());
    moveToReserved();
    return Outcome::kNotConfined;
  }
  // On a lent core the thread needs its priority in order to run at once. A dedicated core is
  // empty, so there it can wait for completeGrant().
  lent_ = lent;
  if (lent) {
    protect();
    if (!app_.protection.isRealTime()) {
      unprotect();
      moveToReserved();
      return Outcome::kRealTimeRefused;
    }
  }
  holds_ = true;
  entry_.lent.store(lent ? 1 : 0, std::memory_order_relaxed);
  entry_.cpu.store(cpu, std::memory_order_relaxed);
  publish(0);
  futexWakeOne(entry_.state);
  if (lent) loan_.start();
  return Outcome::kGranted;
}

void CoreThread::completeGrant() {
  app_.protection.checkLimit(Clock::now());
  protect();
}

// The holder is real-time, so its application's other threads cannot disturb it. They keep the core
// because the holder may lend one of them its priority, to have a lock released.
void CoreThread::setEmptied(bool emptied) {
  app_.cpusets.setExtraCpu(app_.rest, cpu_, emptied);
  if (holds_ && !emptied) {
    loan_.start();
  } else {
    loan_.stop();
  }
}

void CoreThread::endGrant() {
  holds_ = false;
  unprotect();
  if (lent_) setEmptied(false);
}

void CoreThread::audit(Findings& findings) {
  if (cpuset_.role != Cpuset::Role::kGranted) return;
  if (!isConfined()) {
    if (!reconfine()) {
      if (app_.process.hasThread(tid_)) findings.losses.push_back(describeLoss());
      // It would get ahead of others on CPUs that are not its own.
      return unprotect();
    }
    findings.repairs.push_back("another writer moved a thread of " + app_.process.name());
  }
  if (holds_) completeGrant();
}

// Does nothing if the thread is protected in the right way already.
void CoreThread::protect() {
  if (protection_ != nullptr && app_.protection.isOutdated(*protection_)) unprotect();
  if (protection_ == nullptr && app_.process.hasThread(tid_)) {
    protection_ = &app_.protection.protectHolder(cpu_, tid_, lent_);
  }
}

void CoreThread::unprotect() {
  if (protection_ != nullptr) app_.protection.end(*std::exchange(protection_, nullptr));
}

void CoreThread::publish(std::uint32_t flags) {
  entry_.state.store(grantedState(ticket_) | flags, std::memory_order_release);
}

bool CoreThread::isConfined() const {
  // Every grant waits for this, so build no list unless the machine is too large for the mask.
  cpu_set_t mask;
  if (::sched_getaffinity(tid_, sizeof mask, &mask) != 0) {
    return support::getAffinity(tid_) == CpuList{cpu_};
  }
  return CPU_COUNT(&mask) == 1 && CPU_ISSET(cpu_, &mask);
}

bool CoreThread::reconfine() {
  cpuset_.file.repair();
  return attach() && isConfined();
}

std::string CoreThread::describeLoss() const {
  return "cannot confine thread " + std::to_string(tid_) + " of " + app_.process.name() +
         " to CPU " + std::to_string(cpu_);
}

}  // namespace weft::arbiter
