#pragma once

#include "sched/core.h"
#include "sched/scheduler.h"

namespace weft::detail {

// The running Scheduler, if any, kept from being destroyed while this object exists.
class SchedulerRef {
 public:
  SchedulerRef() : core_(Core::current()), scheduler_(core_ ? &core_->scheduler() : enter()) {}
  SchedulerRef(const SchedulerRef&) = delete;
  SchedulerRef& operator=(const SchedulerRef&) = delete;
  ~SchedulerRef() {
    if (core_ == nullptr) leave();
  }

  // Core::current() at construction.
  Core* core() const { return core_; }
  Scheduler* get() const { return scheduler_; }

  // Throws std::logic_error if there is none, or if it is stopping and the caller is a plain
  // kernel thread, which may then no longer create.
  Scheduler& require() const { return core_ != nullptr ? *scheduler_ : requireOutside(); }

  // Makes `scheduler` the running one.
  static void publish(Scheduler& scheduler);
  // Waits for all its threads to end and all references to go, and withdraws it.
  static void withdraw(Scheduler& scheduler);
  static void forgetAfterFork() noexcept;

 private:
  static Scheduler* enter() noexcept;
  static void leave() noexcept;
  Scheduler& requireOutside() const;

  Core* const core_;
  Scheduler* const scheduler_;
};

}  // namespace weft::detail
