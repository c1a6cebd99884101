#pragma once

#include "daemon/decide/broker.h"
#include "daemon/isolate/cpusets.h"
#include "daemon/serve/app_protection.h"
#include "daemon/serve/loan_meter.h"
#include "protocol/messages.h"

namespace weft::arbiter {

// A thread of an application that takes cores. It carries out the broker's decisions on the
// thread's cpuset, its priority and its entry in the grant page. An Application owns it, and only
// the daemon's main thread calls it.
class CoreThread final : public Broker::Thread {
 public:
  // The parts of the application that its threads use.
  struct Context {
    const Process& process;
    Cpusets& cpusets;
    AppProtection& protection;
    // The cpuset of the application's ordinary threads.
    Cpuset& rest;
    // The time that all holders have left to other work on lent cores.
    Duration& leftOnLoan;
  };

  // Makes the cpuset `group`, but does not move the thread there. `ownTid` is the thread's id in
  // its own PID namespace. Throws std::runtime_error.
  CoreThread(const Context& app, const std::string& group, GrantEntry& entry, pid_t tid,
             pid_t ownTid);
  CoreThread(const CoreThread&) = delete;
  CoreThread& operator=(const CoreThread&) = delete;
  ~CoreThread() override;

  pid_t tid() const { return tid_; }
  pid_t ownTid() const { return ownTid_; }
  // The next grant answers this ticket.
  void setTicket(std::uint32_t ticket) { ticket_ = ticket; }
  // False while it waits on the reserved CPUs.
  bool running() const { return cpuset_.role != Cpuset::Role::kReserved; }

  // Moves the thread to its cpuset. False (with errno set) on failure.
  bool attach() const;
  // Moves every task in the cpuset, but for `keep`, to the application's ordinary threads.
  void sweep(pid_t keep) const;

  // Checks that a holder is still confined to its core, and protected in the right way.
  void audit(Findings& findings);
  // True if the core that it has on loan should be emptied for now.
  bool needsEmptyCore() const { return protection_ == nullptr || protection_->busy; }
  // Brings Context::leftOnLoan up to date.
  void measureLoan() { loan_.update(); }

  void prepare(int cpu) override;
  void wakeEarly() override;
  Outcome grant(int cpu, bool lent) override;
  void completeGrant() override;
  void setEmptied(bool emptied) override;
  void endGrant() override;
  void askToRelease() override { publish(kReleaseWanted); }
  void moveToReserved() override { app_.cpusets.assign(cpuset_, Cpuset::Role::kReserved); }
  void preempt() override { app_.cpusets.assign(cpuset_, Cpuset::Role::kUnmanaged); }

 private:
  void publish(std::uint32_t flags);
  bool isConfined() const;
  bool reconfine();
  void protect();
  void unprotect();
  std::string describeLoss() const;

  const Context app_;
  GrantEntry& entry_;
  const pid_t tid_;
  const pid_t ownTid_;
  Cpuset& cpuset_;
  std::uint32_t ticket_ = 0;
  // The core that it holds or is being prepared for, or else the last such.
  int cpu_ = -1;
  bool holds_ = false;
  bool lent_ = false;
  LoanMeter loan_;
  // Null unless it holds a core and is confined to it.
  ProtectedThread* protection_ = nullptr;
  // How often it could not be confined to a core.
  std::uint64_t failures_ = 0;
};

}  // namespace weft::arbiter
