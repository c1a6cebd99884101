#include "daemon/service.h"

#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <utility>

#include "daemon/isolate/choose_isolation.h"
#include "daemon/isolate/guard.h"
#include "daemon/isolate/interrupts.h"
#include "daemon/isolate/restore.h"
#include "daemon/os/hotplug_events.h"
#include "daemon/os/load_topology.h"
#include "daemon/os/log.h"
#include "daemon/os/signals.h"
#include "daemon/other_arbiter.h"
#include "daemon/serve/server.h"
#include "support/program_location.h"
#include "support/text.h"
#include "support/time_slice.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;
using support::formatCpuList;

// How often the daemon audits while any core is emptied. With no core granted, it does not audit.
constexpr Duration kAuditPeriod = 100ms;
// The same while cores are only lent. None has to be kept empty then, and the audit's time comes
// out of the batch work. These wake-ups also show the guard that the daemon is running.
constexpr Duration kLentAuditPeriod = 400ms;
// Where audits are slow, the first period grows towards the second, so that they take only one part
// in this many of the daemon's time.
constexpr int kPartsOfTime = 10;
// With no core granted, an audit only has to notice a guard that hangs or a new RLIMIT_RTTIME.
constexpr Duration kSharedAuditPeriod = 4s;
static_assert(2 * kLentAuditPeriod < kGuardPatience);
// Lets a burst of changes by others, such as a daemon-reload, be dealt with at once.
constexpr Duration kAuditDelay = 2ms;
// Any owner of a cgroup can cause such changes. So the audit for one also waits until the daemon
// has rested for this many times as long as the last audit took, but no longer than kAuditPeriod.
constexpr int kRestPerAudit = 4;
// Before Linux 6.10 the cpusets catch up with a hot-plug event a little after it.
constexpr Duration kHotplugSettling = 500ms;
// A thread that polls gives its core up sooner than this CPU could go idle and be woken again.
constexpr Duration kHandOverSpin = 100us;
constexpr std::size_t kMostWarnings = 16;

enum Token : std::uint64_t { kSignals, kHotplug, kCgroupChanges, kGuard };

void tuneOwnProcess() {
  // Each registered thread costs a descriptor.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  // The daemon must get ahead of the batch work that shares its CPUs.
  support::askForShortSlices(/*nice=*/-20);
}

// Reserving only CPUs that are not there is a mistake, and ignoring it would hide that.
void checkReserved(const Config& config, const ServiceOptions& options, const CpuList& usable) {
  if (config.reservedCpus.empty() || usable.empty() || !common(config.reservedCpus, usable).empty())
    return;
  throw std::runtime_error(support::printable(options.configFile) + ":" +
                           std::to_string(config.reservedCpusLine) +
                           ": reserved_cpus names none of the CPUs " + formatCpuList(usable));
}

// Connects the daemon's parts and runs their event loop. It also reads the machine's CPUs, reloads
// the configuration and decides when to audit. runService() owns it, and it runs on the main
// thread.
class Service {
 public:
  Service(const ServiceOptions& options, Config config, const Hierarchy& hierarchy,
          Journal& journal, Listener& listener, Signals& signals)
      : options_(options),
        hierarchy_(hierarchy),
        journal_(journal),
        signals_(signals),
        isolation_(chooseIsolation(hierarchy, journal, options.scope, sd_booted() > 0)),
        broker_([this](const CpuList& unmanaged) { isolation_->setUnmanaged(unmanaged); }),
        server_(listener,
                {options.allocations, support::besideThisProgram("../lib/weft/container")}, poller_,
                broker_, *isolation_, protector_, journal, [this] { return describe(); }) {
    poller_.add(signals_.fd(), kSignals);
    if (hotplug_.fd() >= 0) poller_.add(hotplug_.fd(), kHotplug);
    if (isolation_->changes() >= 0) poller_.add(isolation_->changes(), kCgroupChanges);
    if (std::uint64_t micros = 0; sd_watchdog_enabled(0, &micros) > 0) {
      watchdogPeriod_ = std::chrono::microseconds(micros / 2);
      watchdogAt_ = Clock::now();
    }
    adopt(std::move(config));
  }

  void run() {
    logInfo("governing " + (options_.scope.empty() ? "the machine" : "scope " + options_.scope) +
            " on cgroup v" + std::to_string(hierarchy_.version()) + ": CPUs " +
            formatCpuList(usable_) + ", of which " + formatCpuList(reserved_) + " reserved");
    sd_notify(0, "READY=1");
    while (!stopping_) {
      const TimePoint due = doWhatIsDue();
      for (const epoll_event& event : poller_.wait(due, broker_.handOverBegan() + kHandOverSpin)) {
        handle(event.data.u64);
        // Hand out cores before handling the next event, which may be slow.
        broker_.settle(Clock::now());
      }
    }
    sd_notify(0, "STOPPING=1");
  }

 private:
  void handle(std::uint64_t token) {
    const TimePoint now = Clock::now();
    if (token >= Server::kFirstToken) {
      server_.handle(token, now);
    } else if (token == kSignals) {
      const int number = signals_.next();
      if (number == SIGHUP) reload();
      if (number == SIGTERM || number == SIGINT) stopping_ = true;
    } else if (token == kCgroupChanges) {
      // The audit empties the queue.
      poller_.pause(isolation_->changes(), kCgroupChanges);
      changesPaused_ = true;
      auditAt_ = std::min(auditAt_, std::max(now + kAuditDelay, restsUntil_));
    } else if (token == kGuard) {
      if (protector_.handleEvent()) auditAt_ = now;
    } else if (hotplug_.takeCpuEvent()) {
      auditAt_ = now;
      unsettledUntil_ = now + kHotplugSettling;
    }
  }

  TimePoint doWhatIsDue() {
    const TimePoint now = Clock::now();
    if (now >= watchdogAt_) {
      sd_notify(0, "WATCHDOG=1");
      watchdogAt_ = now + watchdogPeriod_;
    }
    if (now >= auditAt_) audit(now < unsettledUntil_);
    const TimePoint serverDue = server_.catchUp(now);
    const TimePoint brokerDue = broker_.settle(Clock::now());
    const TimePoint protectorDue = protector_.catchUp(Clock::now());
    // One cpuset at a time, so that a request never waits for more.
    isolation_->followers().step();
    // The last core may have been returned since the audit, and its interrupts have to follow.
    if (broker_.emptiesAnyCore() || !avoidedByInterrupts_.empty() || isolation_->hasLeftovers() ||
        now < unsettledUntil_) {
      auditAt_ = std::min(auditAt_, Clock::now() + std::clamp(kPartsOfTime * auditTook_,
                                                              kAuditPeriod, kLentAuditPeriod));
    } else if (broker_.managesAnyCore()) {
      auditAt_ = std::min(auditAt_, Clock::now() + kLentAuditPeriod);
    } else if (protector_.hasSharedThreads()) {
      auditAt_ = std::min(auditAt_, Clock::now() + kSharedAuditPeriod);
    }
    if (isolation_->followers().areBehind()) return now;
    return std::min({serverDue, brokerDue, protectorDue, auditAt_, watchdogAt_});
  }

  void adopt(Config config) {
    config_ = std::move(config);
    broker_.setTimeouts(config_.timeouts);
    server_.setConfig(config_);
    readMachine();
    audit(/*thorough=*/true);
  }

  void reload() {
    server_.freeDescriptors();
    try {
      Config config = readConfig(options_);
      checkReserved(config, options_, usableCpus());
      adopt(std::move(config));
      logInfo("reloaded the configuration");
    } catch (const std::exception& error) {
      logError(std::string(error.what()) + "; the running configuration stays in force");
    }
  }

  CpuList usableCpus() const {
    const CpuList online = support::onlineCpus();
    const CpuList allowed = hierarchy_.usableCpus();
    return online.empty() ? allowed : common(online, allowed);
  }

  void readMachine() {
    const CpuList usable = usableCpus();
    const Topology topology = loadTopology();
    CpuList known;
    for (const Cpu& cpu : topology) known.push_back(cpu.id);
    std::sort(known.begin(), known.end());
    // If a CPU came or went between the two readings, the next audit reads again.
    known = common(known, usable);
    if (known.empty()) throw std::runtime_error("hwloc finds no usable CPU; check /sys");

    usable_ = std::move(known);
    cores_ = groupByCore(topology, usable_);
    reserved_ = chooseReserved(usable_, config_.reservedCpus);
    isolation_->cpusets().setMachine(usable_, reserved_);
    broker_.setMachine(topology, usable_, reserved_);
    support::setAffinity(reserved_);
    protector_.setReserved(reserved_);
  }

  void audit(bool thorough) {
    auditAt_ = kNever;
    const TimePoint began = Clock::now();
    server_.freeDescriptors();
    Findings findings;
    try {
      isolation_->yieldToPartitions();
      if (usableCpus() != usable_) {
        // The kernel may have erased affinities, and a write would take that for their owners'
        // wish.
        isolation_->cpusets().affinities().recover();
        readMachine();
        logInfo("the usable CPUs are now " + formatCpuList(usable_));
        thorough = true;
      }
      isolation_->audit(thorough, findings);
      server_.audit(findings);
      updateInterrupts();
    } catch (const std::exception& error) {
      findings.losses.emplace_back(error.what());
    }
    const TimePoint ended = Clock::now();
    auditTook_ = ended - began;
    restsUntil_ = ended + std::min(kRestPerAudit * auditTook_, kAuditPeriod);
    if (std::exchange(changesPaused_, false)) poller_.resume(isolation_->changes(), kCgroupChanges);

    repairs_ += findings.repairs.size();
    for (const std::string& repair : findings.repairs) logWarning(repair + "; repaired");
    findings.losses.resize(std::min(findings.losses.size(), kMostWarnings));
    for (const std::string& loss : findings.losses) {
      if (std::find(losses_.begin(), losses_.end(), loss) != losses_.end()) continue;
      logWarning("granted cores are not exclusive: " + loss);
    }
    losses_ = std::move(findings.losses);
  }

  // Rewriting every interrupt takes too long for the path of a grant, so it follows at the audit.
  void updateInterrupts() {
    const CpuList avoid = config_.steerInterrupts && options_.scope.empty()
                              ? without(usable_, broker_.unmanaged())
                              : CpuList{};
    if (avoid == avoidedByInterrupts_) return;
    steerInterrupts(broker_.unmanaged(), avoid, journal_);
    avoidedByInterrupts_ = avoid;
  }

  Status describe() const {
    // A status must not call a core empty that is still being emptied.
    isolation_->followers().catchUp();
    return {.unmanagedCpus = broker_.unmanaged(),
            .reservedCpus = reserved_,
            .scope = options_.scope,
            .cgroupVersion = hierarchy_.version(),
            .grants = broker_.grants(),
            .forcedReleases = broker_.forcedReleases(),
            .repairs = repairs_,
            .warnings = losses_,
            .cores = cores_};
  }

  const ServiceOptions& options_;
  const Hierarchy& hierarchy_;
  Journal& journal_;
  Signals& signals_;
  HotplugEvents hotplug_;
  Poller poller_;
  std::unique_ptr<Isolation> isolation_;
  Protector protector_{poller_, kGuard};
  Broker broker_;
  Server server_;

  Config config_;
  CpuList usable_;
  std::vector<PhysicalCore> cores_;
  CpuList reserved_;
  CpuList avoidedByInterrupts_;
  std::uint64_t repairs_ = 0;
  std::vector<std::string> losses_;

  TimePoint auditAt_ = kNever;
  Duration auditTook_{};
  TimePoint restsUntil_;
  TimePoint unsettledUntil_;
  TimePoint watchdogAt_ = kNever;
  Duration watchdogPeriod_{};
  bool changesPaused_ = false;
  bool stopping_ = false;
};

}  // namespace

Config readConfig(const ServiceOptions& options) {
  const bool absent = options.configFile.empty() ||
                      (options.configIsOptional && ::access(options.configFile.c_str(), F_OK) != 0);
  Config config = absent ? defaultConfig() : loadConfig(options.configFile);
  checkReserved(config, options, support::onlineCpus());
  return config;
}

bool runService(const ServiceOptions& options) {
  Signals signals;
  requireViewOfAllProcesses();
  if (options.scope.empty()) requireNoOtherArbiter();
  Config config = readConfig(options);
  const Hierarchy hierarchy;
  checkReserved(config, options, hierarchy.usableCpus());
  Journal journal(options.scope);
  restore(hierarchy, journal);
  tuneOwnProcess();
  try {
    // Connections queue until the loop runs, so the socket answers only once all is ready.
    Listener listener(options.socket);
    Service(options, std::move(config), hierarchy, journal, listener, signals).run();
  } catch (...) {
    restore(hierarchy, journal);
    throw;
  }
  return restore(hierarchy, journal);
}

bool restoreOnly(const ServiceOptions& options) {
  const Hierarchy hierarchy;
  Journal journal(options.scope);
  // Clients take a socket that refuses them for an error, and none at all for no arbiter.
  removeStaleSocket(options.socket);
  removeStaleAllocationSockets(options.allocations);
  return restore(hierarchy, journal);
}

}  // namespace weft::arbiter
