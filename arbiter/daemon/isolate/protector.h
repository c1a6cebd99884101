#pragma once

#include <optional>
#include <string>

#include "daemon/decide/budget.h"
#include "daemon/isolate/protection_table.h"
#include "daemon/os/poller.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// Protects threads from ordinary processes by raising their priority: the holders of cores, and one
// shared thread of each application that asks. The kernel would leave a thread raised for good, so
// the Protector keeps a guard process running (see guard.h), and raises nothing while there is
// none. The service owns it, and only the main thread calls it.
class Protector {
 public:
  // With what a thread is protected.
  enum class Method { kRealTime, kNice };

  // `poller` reports `token` when handleEvent() is due. Throws std::system_error.
  Protector(Poller& poller, std::uint64_t token);
  Protector(const Protector&) = delete;
  Protector& operator=(const Protector&) = delete;
  ~Protector();

  // Keeps the guard on these CPUs.
  void setReserved(const support::CpuList& reserved);

  bool hasGuard() const { return guard_ > 0; }
  bool hasSharedThreads() const;
  // Why no thread may be real-time, with the remedy. Nothing if they may.
  const std::optional<std::string>& whyNotRealTime() const { return whyNotRealTime_; }

  // Raises a thread that is confined to `cpu`. The entry is the caller's until it calls end(). Its
  // `refusal` is set if the kernel refuses, now or later. A thread that has a real-time policy of
  // its own keeps that.
  ProtectedThread& protectHolder(int cpu, pid_t pid, pid_t tid, Method method, bool lent);
  // The same for a shared thread, which the guard raises once it has seen that the thread is calm.
  ProtectedThread& protectShared(pid_t pid, pid_t tid, Method method);
  // Gives the thread its earlier policy back, for good.
  void end(ProtectedThread& entry);

  // Reads what the guard has sent. True if it has written new findings to the entries.
  bool handleEvent();
  // Starts the guard if there is none, and wakes it if it has new threads to watch. Returns when to
  // call again. The guard takes these calls as a sign of life, so they must come within
  // kGuardPatience while any core is held.
  TimePoint catchUp(TimePoint now);

 private:
  void fillIn(ProtectedThread& entry, pid_t pid, pid_t tid, int priority);
  ProtectedThread& addShared(pid_t pid, pid_t tid, int priority);
  void lock(ProtectedThread& entry);
  void startGuard(TimePoint now);
  void stopGuard();

  Poller& poller_;
  const std::uint64_t token_;
  ProtectionTable* table_;
  support::CpuList reserved_;
  std::optional<std::string> whyNotRealTime_;

  // -1 while there is no guard.
  pid_t guard_ = -1;
  support::FileDescriptor toGuard_;
  // Keeps a guard that dies at once from being started in a tight loop.
  Budget starts_;
  // An entry has come into use since the last catchUp().
  bool guardIsBehind_ = false;
  // Since when the guard has had something to review without doing so, or kNever.
  TimePoint guardOwesSince_ = kNever;

  // The daemon's own entry. It is raised while any application's shared thread is protected.
  ProtectedThread* daemon_ = nullptr;
};

}  // namespace weft::arbiter
