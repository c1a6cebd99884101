#pragma once

#include <optional>
#include <string>

#include "arbiter/control.h"
#include "daemon/isolate/protector.h"
#include "daemon/os/process.h"

namespace weft::arbiter {

// Chooses how one application's threads are protected, and looks after its shared thread. They get
// real-time priority until that turns out to be refused or unsafe, and nice -20 from then on. An
// Application owns it, and only the main thread calls it.
class AppProtection {
 public:
  AppProtection(Protector& protector, const Process& process);
  AppProtection(const AppProtection&) = delete;
  AppProtection& operator=(const AppProtection&) = delete;
  ~AppProtection() { endShared(); }

  bool isRealTime() const { return !whyNotRealTime_; }

  // Protects a thread that is confined to `cpu`, until its entry is passed to end().
  ProtectedThread& protectHolder(int cpu, pid_t tid, bool lent);
  void end(ProtectedThread& entry) { protector_.end(entry); }
  // True if the entry should be ended and its thread protected again, by the other method.
  bool isOutdated(const ProtectedThread& entry);

  // Looks for a limit that the process has put on its real-time threads since it registered.
  // However often this is called, it looks at most ten times a second.
  void checkLimit(TimePoint now);
  // Looks for a CPU quota, which real-time threads would escape, at most every few seconds. It
  // reads several files, so keep it off the path of a grant.
  void checkQuota(TimePoint now);

  // Makes `tid` the application's one shared thread. It is nothing if the thread that asked has
  // ended since.
  void setSharedThread(std::optional<pid_t> tid);
  std::optional<pid_t> sharedThread() const { return sharedTid_; }
  bool hasAskedForSharedThread() const { return asked_; }
  // The shared thread is protected only while the application's user may have cores.
  void setAdmitted(bool admitted);
  // Acts on what the guard has found out about the shared thread.
  void reviewShared();

  // Fills in the protection and its reason. `status` must have the application's CPUs.
  void describe(AppStatus& status) const;

 private:
  Protector::Method method() const;
  void giveUpRealTime(const std::string& why);
  void endShared();

  Protector& protector_;
  const Process& process_;
  // The cause and the remedy. Nothing while the application gets real-time priority.
  std::optional<std::string> whyNotRealTime_;
  // The errno with which the kernel has refused nice -20 too, or 0.
  int niceRefusal_ = 0;
  TimePoint limitCheckedAt_;
  TimePoint quotaCheckedAt_;

  bool asked_ = false;
  bool admitted_ = false;
  std::optional<pid_t> sharedTid_;
  ProtectedThread* shared_ = nullptr;
};

}  // namespace weft::arbiter
