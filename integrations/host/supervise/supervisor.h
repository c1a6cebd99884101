#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "host/supervise/arbiter_contact.h"
#include "host/supervise/stall_pause.h"
#include "hosting/hosting.h"
#include "support/file_descriptor.h"

namespace weft::host {

// Starts and stops the runtime of one hosted process, as the arbiter comes, goes and gives orders.
// Whenever there is no runtime, the gate of Workers is closed and the server runs as it would
// without Weft. So nothing that the supervisor waits for holds up the server.
//
// Each change of settings is a restart: the workers return to their own kernel threads, a new
// runtime replaces the old one, and they move to its cores.
//
// There is one per process, on a kernel thread of its own. Only that thread calls it, except where
// noted. It is never destroyed.
class Supervisor {
 public:
  // Throws std::system_error.
  Supervisor();

  // Does all that is due, and then sleeps until there is more. With `isEnding` it works towards
  // having no runtime and no link, and returns false once it has neither. `onSettled` is called
  // before each sleep in which no change is under way.
  bool step(bool isEnding, void (*onSettled)());

  // ---- For any thread, also in a signal handler ----

  // Ends the sleep.
  void wake();
  // From now on, a worker that keeps its core for long is moved to its own kernel thread, so that a
  // timer on that thread's CPU clock can expire.
  static void watchForCpuTimers() { hasCpuTimers_ = true; }

 private:
  // What a runtime is started with.
  struct Plan {
    bool isEmbedded = false;
    int minCores = 0;
    int maxCores = 0;
    int priority = 0;
    Mode mode = Mode::kAuto;

    bool operator==(const Plan&) const = default;
  };

  void decide(Clock::time_point now);
  Plan planFor(int minCores, int allowedCores) const;
  void noteLongTurns(Clock::time_point now);
  bool bringWorkersBack(bool isEnding, Clock::time_point now);
  void start();
  void setGate(bool isOpen, Clock::time_point now);
  std::string whyUnhosted(Clock::time_point now) const;
  void say(const std::string& reason);
  void report(const std::string& why, bool isSettled, Clock::time_point now);
  void sleepUntil(Clock::time_point time);

  static inline std::atomic<bool> hasCpuTimers_ = false;

  // An eventfd.
  support::FileDescriptor bell_;
  ArbiterContact contact_;
  // The group's settings as last ordered, and as last acted on.
  arbiter::ServerGroup group_;
  arbiter::ServerGroup actedOn_;

  // What should run, and why if that is nothing.
  std::optional<Plan> wanted_;
  std::string whyNot_;
  std::string said_;

  std::unique_ptr<hosting::HostedRun> run_;
  // What run_ was started with. Nothing if it has to be replaced in any case.
  std::optional<Plan> running_;
  // When the arbiter last said that the runtime is registered, or the runtime started.
  Clock::time_point registeredAt_;
  // After a failure to start: what it was, and when to try again.
  std::string startError_;
  Clock::time_point startAt_;
  Clock::duration startPause_{};
  bool hasStarted_ = false;

  bool isGateOpen_ = false;
  Clock::time_point closedAt_;
  StallPause pause_;
  // The runtime's monitor sets these two.
  std::atomic<bool> hasLongTurn_ = false;
  std::atomic<bool> hasStall_ = false;
};

}  // namespace weft::host
