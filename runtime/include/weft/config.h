#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>

#include "weft/arbiter/core_source.h"
#include "weft/detail/export.h"

namespace weft {

class CorePolicy;

// A user thread that has kept its core for long, computing or blocked in the kernel.
struct Stall {
  // As given to setThreadName(), with unprintable bytes escaped; else "unnamed-" and a number.
  std::string thread;
  // How long it had run when it was reported.
  std::chrono::nanoseconds duration{};
  // Other threads on its core at that time.
  int threadsBehind = 0;
};

// How an application shares its cores with other processes. Under an arbiter, the kernel thread of
// a granted core has real-time priority in every mode.
enum class Mode : std::uint64_t {
  // The core is emptied of other processes and polls while it is idle. Threads start and wake
  // soonest, and nobody else gets the idle time.
  kDedicated,
  // The core sleeps as soon as it is idle, and other processes run there until it wakes.
  kLend,
  // As kLend, but the core polls through gaps that are too short to be worth a sleep. The shared
  // core has real-time priority too, which protects threads before any core is granted.
  kAuto,
};

// The runtime's settings, each with the environment variable that fromEnvironment() reads.
struct Config {
  // The defaults below, overridden by the environment. Throws std::invalid_argument, naming the
  // variable, if one is malformed.
  WEFT_API static Config fromEnvironment();

  // WEFT_SOCKET. The arbiter's socket, which must then answer. Empty: the system's arbiter if it
  // is there and accepts this process, else the embedded allocator. "none": the embedded allocator.
  std::string socket;

  // WEFT_MIN_CORES and WEFT_MAX_CORES. Bounds on the cores that are asked for. Both are cut down
  // to what the process could be given.
  int minCores = 0;
  int maxCores = std::numeric_limits<int>::max();

  // WEFT_PRIORITY. From 0, which the arbiter serves first, to 7.
  int priority = arbiter::kDefaultPriority;

  // WEFT_LEND, 0 or 1. Another way to ask for Mode::kLend. It counts only while `mode` is
  // kDedicated, and the variable only while WEFT_MODE is unset.
  bool lend = false;

  // WEFT_IO_URING, 0 or 1. Wait for descriptors through io_uring where the kernel allows that, and
  // not through epoll.
  bool ioUring = true;

  // WEFT_STACK_SIZE, in bytes, from 16 KiB to 1 GiB. Only the pages that a thread touches take
  // memory.
  std::size_t stackSize = std::size_t{256} * 1024;

  // WEFT_STALL_THRESHOLD_MS. Report each run of a thread that lasts this long; zero for no
  // reports. It is checked every 5 ms.
  std::chrono::milliseconds stallThreshold{0};

  // WEFT_MAX_BLOCKING_CALLS. How many runBlocking() calls may be under way at once.
  int maxBlockingCalls = 64;

  // WEFT_TRACE. A regular file, which is replaced by a trace of grants, releases and thread runs
  // that opens in Perfetto. Empty for no trace.
  std::string trace;

  // WEFT_TRACE_MAX_MB, in MiB. The trace ends before its file would grow beyond this.
  int traceMaxMegabytes = 256;

  // Takes the stall reports instead of standard error. It is called on a plain kernel thread of
  // the runtime's, and must neither wait for long nor throw.
  std::function<void(const Stall&)> onStall;

  // WEFT_POLICY, as for makePolicy(). Null stands for the default policy.
  std::shared_ptr<CorePolicy> policy;

  // Supplies the cores instead of `socket`. The runtime shuts it down when it stops.
  std::shared_ptr<arbiter::CoreSource> coreSource;

  // WEFT_MODE: dedicated, lend or auto.
  Mode mode = Mode::kDedicated;

  // Leave it zero. Later releases take new settings from here, so that the size stays the same.
  std::array<std::uint64_t, 7> reserved{};
};

}  // namespace weft
