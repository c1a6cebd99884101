// What the `weft` command asks of the arbiter. Not a public interface.
//
// Every function throws std::runtime_error with one line of cause and remedy.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arbiter/io_choice.h"
#include "support/cpu_list.h"
#include "support/file_descriptor.h"
#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

// Why an application holds fewer cores than its demand. docs/monitoring.md explains each.
enum class Shortfall {
  kNone,
  kRelease,
  kNoCores,
  kUserLimit,
  kOwnLimit,
  kNoThread,
  kConstraint,
  kPriority,
  kFairShare,
};

// In the order of Shortfall. The wire, JSON and metrics use these names, so they are a promise.
inline constexpr std::array<std::string_view, 9> kShortfallNames = {
    "none",      "release",    "no_cores", "user_limit", "own_limit",
    "no_thread", "constraint", "priority", "fair_share"};

inline std::string nameOf(Shortfall shortfall) {
  return std::string(kShortfallNames.at(static_cast<std::size_t>(shortfall)));
}

// How an application has asked to be served. It is kAuto once it has named a shared thread.
enum class Mode { kDedicated, kLending, kAuto };
// What keeps ordinary processes from delaying its threads.
enum class Protection { kRealTime, kNice, kNone };

// In the order of the enums. These names are a promise too.
inline constexpr std::array<std::string_view, 3> kModeNames = {"dedicated", "lend", "auto"};
inline constexpr std::array<std::string_view, 3> kProtectionNames = {"real-time", "nice", "none"};

inline std::string nameOf(Mode mode) {
  return std::string(kModeNames.at(static_cast<std::size_t>(mode)));
}
inline std::string nameOf(Protection protection) {
  return std::string(kProtectionNames.at(static_cast<std::size_t>(protection)));
}

// What `weft run` was given, as `weft set`, `weft off` and `weft on` have changed it since.
struct ServerSettings {
  int minCores = 0;
  int maxCores = std::numeric_limits<int>::max();
  int priority = kDefaultPriority;
  Mode mode = Mode::kAuto;
  bool isOn = true;

  bool operator==(const ServerSettings&) const = default;
};

// Whether Weft serves an application. docs/monitoring.md explains each.
enum class State { kHosted, kNoCores, kUnhosted };
// In the order of State, and a promise too.
inline constexpr std::array<std::string_view, 3> kStateNames = {"hosted", "no-cores", "unhosted"};

inline std::string nameOf(State state) {
  return std::string(kStateNames.at(static_cast<std::size_t>(state)));
}

// Why a hosted server's worker left its core for its own kernel thread: a call that waits, a lock
// that stayed taken, a signal, a call that starts a thread or process, one that acts on the calling
// kernel thread, or another worker that kept the core.
enum class Departure { kWait, kLock, kSignal, kProcess, kThread, kStall };
// In the order of Departure, and a promise too.
inline constexpr std::array<std::string_view, 6> kDepartureNames = {"wait",    "lock",   "signal",
                                                                    "process", "thread", "stall"};

// The upper bounds of the buckets of ServerCounters::delays, in microseconds.
inline constexpr std::array<std::uint32_t, 12> kDelayBoundsUs = {
    2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 20'000};

// What a hosted process has counted since it started.
struct ServerCounters {
  // How often a worker ran after each delay from the moment that a core found it ready, or that
  // its timeout came. The buckets are not cumulative, and the last has no bound.
  std::array<std::uint64_t, kDelayBoundsUs.size() + 1> delays{};
  std::uint64_t delayNanoseconds = 0;
  // Indexed by Departure.
  std::array<std::uint64_t, kDepartureNames.size()> departures{};

  bool operator==(const ServerCounters&) const = default;
};

// What an application says of itself: within bounds, but not otherwise to be trusted.
struct AppLoad {
  // Recent averages per core, counting one core while it holds none. The first is from 0 to 1.
  double utilization = 0;
  double loadFactor = 0;
  // Since it started.
  std::uint64_t busyNanoseconds = 0;
  int coresBeyondRequest = 0;

  bool operator==(const AppLoad&) const = default;
};

// The Kubernetes container that an allocation was made for. Each is printable, and may be empty.
struct PodLabels {
  std::string podNamespace;
  std::string pod;
  std::string container;

  auto operator<=>(const PodLabels&) const = default;
};

struct AppStatus {
  // In the arbiter's PID namespace.
  pid_t pid = 0;
  // Already passed through support::printable().
  std::string name;
  support::CpuList cpus;
  // Summed over all priorities, before any limit applies.
  int requestedCores = 0;
  // The user who made its connection. Outside an allocation, it has that user's rights.
  uid_t uid = 0;
  // Those of `cpus` that are lent, and not emptied at present. They are among the unmanaged ones
  // too.
  support::CpuList lentCpus;
  // The cores that it would use: those requested, and those that it reports beyond them.
  int demandCores = 0;
  // The best at which it is served. Nothing until it has asked for a core.
  std::optional<int> priority;
  // Counted since it first registered.
  std::uint64_t grants = 0;
  std::uint64_t forcedReleases = 0;
  Shortfall shortfall = Shortfall::kNone;
  // Nothing if it does not report, or its report is stale or impossible.
  std::optional<AppLoad> load;
  // These two are nothing if it is not registered, or the arbiter is too old to say.
  std::optional<Mode> mode;
  std::optional<Protection> protection;
  // Why the protection is not real-time, as one printable line. Otherwise empty.
  std::string protectionReason;
  // Nothing if the arbiter is too old to say. The reason is one printable line.
  std::optional<State> state;
  std::string stateReason;
  // The same number for all processes of one application, and another for every other.
  std::uint64_t group = 0;
  // The systemd unit that it runs in, printable. Empty if there is none.
  std::string unit;
  // Nothing unless it runs under `weft run`.
  std::optional<ServerCounters> counters;
  // These two never fall while the process lives. The first is the time for which its threads were
  // runnable while other tasks had their CPUs. The second is the time for which it held fewer
  // cores than it asked for.
  std::uint64_t waitedNanoseconds = 0;
  std::uint64_t shortNanoseconds = 0;
  // Those of its group. Nothing unless it runs under `weft run`.
  std::optional<ServerSettings> settings;
  // False from a change of the settings until the process has acted on it.
  bool isUpToDate = true;
  // Nothing if it is not registered or has not chosen yet, or it or the arbiter is too old to say.
  std::optional<IoChoice> io;
  // Whether the host library holds its writes, to send them together.
  bool holdsWrites = false;
  // The name of the allocation whose socket it came through, printable. Empty for the main socket.
  std::string allocation;
  PodLabels labels;

  bool operator==(const AppStatus&) const = default;
};

struct PhysicalCore {
  // Numbered from 0, in the order of their lowest CPUs.
  int socket = 0;
  int node = 0;
  // Its hardware threads that the arbiter may use. Never empty.
  support::CpuList cpus;

  bool operator==(const PhysicalCore&) const = default;
};

struct Status {
  support::CpuList unmanagedCpus;
  std::vector<AppStatus> apps;
  // The unmanaged CPUs that are never granted.
  support::CpuList reservedCpus;
  // Empty under --machine.
  std::string scope;
  int cgroupVersion = 0;
  // Counted since the arbiter started.
  std::uint64_t grants = 0;
  std::uint64_t forcedReleases = 0;
  // Times that another writer changed a cpuset and the arbiter put it right.
  std::uint64_t repairs = 0;
  // CPU time left to other work since the arbiter started, summed over the CPUs: all the time of
  // a CPU that nobody held, and the time for which the holder of a lent one slept.
  std::uint64_t leftToBatchNanoseconds = 0;
  // Why granted cores are not exclusive at present, one printable line each. Normally empty.
  std::vector<std::string> warnings;
  // By socket, then node, then lowest CPU.
  std::vector<PhysicalCore> cores;
  // How many processes `apps` lacks, because the arbiter's answer had no room for them.
  std::size_t omittedApps = 0;
  // False if the configuration lets the user who asked read the status, but gives it no cores.
  bool askerMayHaveCores = true;

  bool operator==(const Status&) const = default;
};

// What `weft set`, `weft off` or `weft on` asks for. A setting that is nothing stays as it is.
struct SettingsChange {
  // A pid, a unit, a pod or a process name.
  std::string app;
  std::optional<int> minCores;
  std::optional<int> maxCores;
  std::optional<int> priority;
  std::optional<Mode> mode;
  std::optional<bool> isOn;

  bool operator==(const SettingsChange&) const = default;
};

// An unused connection, as for ClientOptions::connection. It hardly waits, and succeeds even if the
// arbiter hangs or is about to refuse this user.
support::FileDescriptor openConnection(const std::string& socket);

// Returns once the calling process is confined to the unmanaged cores.
void joinUnmanaged(const std::string& socket);

// The arbiter answers only once it is ready, so retrying this waits for it to start.
Status queryStatus(const std::string& socket);
// The same, for a caller that cannot wait long for an arbiter that hangs.
Status queryStatus(const std::string& socket, std::chrono::milliseconds patience);

// Returns the AppStatus::group of the application. Its processes act on the change a little later.
std::uint64_t changeSettings(const std::string& socket, const SettingsChange& change);

}  // namespace weft::arbiter
