// All that the host library needs from the runtime beyond its public headers. It is not installed,
// and it may change in any release.
#pragma once

#include <ucontext.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "weft/config.h"
#include "weft/deadline.h"
#include "weft/statistics.h"

namespace weft::detail {
class Run;
}

namespace weft::hosting {

class SendRings;

// Throws std::invalid_argument, naming the setting, if one is out of range.
void validate(const Config& config);

// Has every forked child call `action`, after it has abandoned the parent's runtime. There is room
// for one such action.
void atForkInChild(void (*action)()) noexcept;

// A runtime for adopted threads. Unlike a Runtime, it installs no signal handler. One plain kernel
// thread owns and calls it.
class HostedRun {
 public:
  struct Options {
    // As in arbiter::ClientOptions.
    int connection = -1;
    // Whether the runtime's threads may set their own scheduling policy and time slice.
    bool tunesScheduler = true;
    // A thread of the runtime calls this every few milliseconds, for as long as some thread has
    // kept a core for `longTurn`. The argument says that no core is left to run the others.
    std::function<void(bool leavesNoCore)> onLongTurn;
    std::chrono::nanoseconds longTurn{};
    // The same thread calls this as often, for as long as any thread runs.
    std::function<void()> onTick;
  };

  // Throws what the constructor of Runtime throws.
  HostedRun(Config config, const Options& options);
  // No adopted thread may be on a core.
  ~HostedRun();

  // Gives a turn to the threads that are runnable, or become so, even if every core is stalled.
  // They get it on a kernel thread of low priority, and should use it to leave. A thread may still
  // reach a stalled core just after this call, so repeat it until all have left.
  void evacuate();
  void endEvacuation();

 private:
  std::unique_ptr<SendRings> rings_;
  const std::unique_ptr<detail::Run> run_;
};

// Bytes for a stream socket. The result is that of send(), with a failure as minus its number.
struct Send {
  int fd;
  std::span<const std::byte> bytes;
  long result;
};

// Makes each send once, without waiting and without SIGPIPE. `core` is the one that the caller runs
// on and cannot leave meanwhile, or kNoCore. A core makes them all in one system call, if the run's
// Config and the kernel allow io_uring. It is async-signal-safe, but not reentrant on one core.
void sendAll(std::span<Send> sends, CoreId core);

// A set of signals as the kernel has it.
using SignalBits = std::uint64_t;
constexpr SignalBits bitOf(int number) { return SignalBits{1} << (number - 1); }

// Whether the kernel discards the signal if it has this handler and is not blocked.
inline bool isIgnored(int number, sighandler_t handler) {
  if (handler != SIG_DFL) return handler == SIG_IGN;
  return number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
}

// Interrupts the core on which an adopted thread is running. Linux never raises this signal.
inline constexpr int kRecallSignal = SIGSTKFLT;

// The signals that a core does not block: the one above, and those that the kernel sends to
// whichever kernel thread caused them. A handler for one of these must begin with
// AdoptedThread::returnFromHandler(), if the thread is movable.
inline constexpr std::array kCoreSignals{kRecallSignal, SIGPIPE, SIGXFSZ, SIGSEGV, SIGBUS,
                                         SIGFPE,        SIGILL,  SIGTRAP, SIGSYS};

// For such a handler. If the caller is a core between turns, it sends the signal to the process
// again, has the core block it until the next turn, and returns true.
bool passOnFromIdleCore(int number, ucontext_t& interrupted);

// Lets an existing kernel thread go on as a user thread, with the same stack and the same
// thread-local storage. The thread is then either *on a core*, or back *on its own kernel thread*.
//
// While it is on a core, that kernel thread waits for signals on a small second stack. One without
// a handler has its effect at once. One with a handler stays pending and *recalls* the thread: it
// ends awaitReadiness(), and if the thread is *movable* it sends kRecallSignal to the core. The
// handler of that signal can then move the thread back between any two instructions.
//
// The thread owns the object, and only it may call it, wherever it runs, except where noted. The
// object may outlive runs. To the rest of Weft's API an adopted thread is a plain kernel thread.
class AdoptedThread {
 public:
  // Throws std::bad_alloc.
  AdoptedThread();
  AdoptedThread(const AdoptedThread&) = delete;
  AdoptedThread& operator=(const AdoptedThread&) = delete;
  // The thread must be on its own kernel thread.
  ~AdoptedThread();

  bool isOnCore() const { return onCore_.load(std::memory_order_relaxed); }

  // ---- Moving. The four steps are apart, because a handler may leave by longjmp() ----

  // No handler runs from blockSignals() until restoreSignals(), but for those of kCoreSignals.
  void blockSignals();
  // A run must exist until the thread has returned. The thread is not movable afterwards.
  void moveToCore();
  // The thread must be on a core, and not movable. Returns whether a handler is going to run in
  // restoreSignals().
  bool returnToKernelThread();
  void restoreSignals();
  // The same answer, from the kernel. It includes a signal that came during the return.
  bool hasPendingSignal() const;

  // As returnToKernelThread(), for a handler that has interrupted the thread on a core. The return
  // from that handler restores the signals, and the interrupted code goes on where the thread is.
  void returnFromHandler(ucontext_t& interrupted);

  // ---- Recalls ----

  // Makes the thread unmovable, and returns whether it was movable. A movable thread may call only
  // this and isOnCore(), which it must ask again afterwards.
  bool pin();
  // Makes a thread that is on a core movable. Returns false instead if it has been recalled.
  bool tryUnpin();
  bool isRecalled() const;
  // Whether a signal is the cause of the recall.
  bool hasSignal() const;

  // Any thread may call these two. The second also interrupts a movable thread, as a signal with
  // SA_RESTART would. They are async-signal-safe.
  void recall();
  void recallAtOnce();

  // ---- Readiness ----

  // From now on, each time that `fd` becomes readable ends awaitReadiness(). The watch replaces any
  // other, and ends with the present run. It is cheap to ask for it again. Returns false if there
  // is no run, or if the kernel refuses.
  bool watch(int fd);
  // Ends the watch, even if its descriptor has been closed. `isReused` says that its number has
  // gone to another file since.
  void unwatch(bool isReused = false);

  // To wait for the descriptor without missing an event, call forgetReadiness(), then find that
  // there is nothing to read and no recall, then call awaitReadiness().
  void forgetReadiness();

  // ---- These need the thread to be on a core ----

  CoreId core() const;
  // Whether spinning would keep no other task from the CPU.
  bool hasCpuToItself() const;
  // Names a descriptor that the thread reads. If that is a socket, and the core polls, then the
  // core will poll the socket's network device too. Most calls do nothing.
  void noteReading(int fd);
  // Returns false at the deadline.
  bool awaitReadiness(Deadline deadline);
  void yield();
  // Readiness does not end it, and is not lost.
  void sleep(Deadline deadline);
  // How long the thread last waited for a core after it was found ready, had reached its deadline
  // or had yielded. Nothing if it has not waited since the last call.
  std::optional<std::chrono::nanoseconds> takeDelay();

  // ---- For any thread ----

  // The CPU time that the thread has used on cores. It never falls.
  std::chrono::nanoseconds timeOnCores() const;
  // The part of that which the present turn has used. Zero between turns.
  std::chrono::nanoseconds cpuTimeOfTurn() const;

 private:
  struct State;

  const std::unique_ptr<State> state_;
  // Atomic because a signal handler changes it.
  std::atomic<bool> onCore_ = false;
};

}  // namespace weft::hosting
