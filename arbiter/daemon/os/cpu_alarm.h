#pragma once

#include <sys/types.h>

#include <csignal>
#include <ctime>

#include "daemon/decide/clock.h"

namespace weft::arbiter {

// Has the kernel send kSignal to this process once another process has used some CPU time. That
// lets the guard sleep for as long as an application does. The guard owns one for each shared
// thread, and calls it from its one thread.
class CpuAlarm {
 public:
  static constexpr int kSignal = SIGUSR1;

  explicit CpuAlarm(pid_t pid) {
    clockid_t clock{};
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = kSignal;
    exists_ =
        ::clock_getcpuclockid(pid, &clock) == 0 && ::timer_create(clock, &event, &timer_) == 0;
  }
  CpuAlarm(const CpuAlarm&) = delete;
  CpuAlarm& operator=(const CpuAlarm&) = delete;
  ~CpuAlarm() {
    if (exists_) ::timer_delete(timer_);
  }

  // Sets the alarm to go off once, after `cpuTime`, which must be under a second. False if the
  // kernel refuses.
  bool set(std::chrono::nanoseconds cpuTime) {
    const itimerspec once{.it_value = {.tv_nsec = cpuTime.count()}};
    return exists_ && ::timer_settime(timer_, 0, &once, nullptr) == 0;
  }

 private:
  timer_t timer_{};
  bool exists_ = false;
};

}  // namespace weft::arbiter
