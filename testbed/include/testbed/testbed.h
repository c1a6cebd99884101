#pragma once

#include <memory>
#include <optional>

#include "testbed/batch_job.h"
#include "testbed/cpu_split.h"
#include "testbed/idle_cgroup.h"
#include "testbed/load_generator.h"
#include "testbed/memcached.h"
#include "testbed/placement.h"
#include "testbed/redis.h"
#include "testbed/scoped_arbiter.h"
#include "testbed/web_server.h"

namespace weft::testbed {

// How the server is started.
enum class Server {
  kStock,
  kWeft,                // By `weft run`, in its default mode.
  kWeftDedicated,       // With --mode=dedicated: its cores poll, and nothing else runs on them.
  kWeftLending,         // With --lend.
  kWeftWithoutArbiter,  // In the default mode, on cores that are not exclusive.
  kWeftSwitchedOff,     // Hosted while its keys are stored. After `weft off`, pinned as stock is.
};

// How the batch job is started. Beside an arbiter it goes through `weft batch`, unless it says
// otherwise.
enum class Batch {
  kNone,
  kNice0,
  kNice10,
  kSchedIdle,
  kCpuIdle,       // In a cgroup with cpu.idle set. Only for a server with no arbiter.
  kPinnedAway,    // At nice 0, on the generator's CPUs only.
  kOutsideScope,  // At nice 0 and not through `weft batch`, so the arbiter does not govern it.
};

// A server, a batch job and a load generator, arranged on this machine's CPUs.
//
// The generator has the clients' CPUs, which the arbiter never grants, at real-time priority where
// that is allowed: it stands in for clients on other machines, which no batch job delays. A server
// with no arbiter is pinned to the other CPUs. The batch job has one worker per CPU.
//
// An experiment or a Rotation owns it, and calls it from one thread.
class Testbed {
 public:
  struct Options {
    Server server = Server::kStock;
    Batch batch = Batch::kNone;
    Job job = Job::kMatrices;
    // Its protocol decides between memcached, Redis and `webProgram`.
    Workload workload;
    WebProgram webProgram = WebProgram::kNginx;
    // The number of memcached's worker threads. With 0, Weft chooses, and stock has one for each of
    // its CPUs but at least its default of 4. A web server then has one worker for each CPU but at
    // least 2, hosted or not.
    int workers = 0;
    // Weft holds all the cores that the server can use from the start, whatever the load.
    bool holdsCores = false;
    // For a server on Weft: further variables as NAME=VALUE, and flags for `weft run` that override
    // the testbed's own.
    CommandLine environment;
    CommandLine runFlags;
    // A generator that never sleeps must not be a real-time thread, which the kernel would
    // throttle.
    bool realTimeLoad = true;
    CpuSplit cpus = splitCpus();
  };

  // Starts everything and stores the keys. Throws Unavailable if the machine lacks something.
  explicit Testbed(Options options);

  Server server() const { return options_.server; }
  const CpuSplit& cpus() const { return options_.cpus; }
  const Workload& workload() const { return options_.workload; }
  // For a thread that watches: ahead of the batch job, behind the generator.
  Placement observerPlacement() const {
    return {.cpu = cpus().clients[0], .realTimePriority = kObserverPriority};
  }

  int port() const { return port_; }
  // The processes that serve. Only nginx has more than one.
  const std::vector<pid_t>& serverPids() const { return serverPids_; }
  pid_t serverPid() const { return serverPids_.front(); }
  LoadGenerator& load() { return *load_; }
  // Each of these four is only for a testbed that has one.
  Memcached& memcached() { return memcached_.value(); }
  Redis& redis() { return redis_.value(); }
  ScopedArbiter& arbiter() { return arbiter_.value(); }
  BatchJob& batchJob() { return *batchJob_; }

  // Starts another batch job beside this server. The job must end before the testbed does.
  std::unique_ptr<BatchJob> startJob(Batch batch, Job job);

  // The cores that the arbiter has granted to the server.
  support::CpuList grantedCores() { return arbiter().coresOf(serverPids_); }
  // How many cores the server holds, whoever gave them.
  int coresHeld();
  // Waits until it holds none, or gives up after some seconds.
  void awaitNoCores();
  // Waits a little longer than that, so that the next grant is the slowest kind: one that changes a
  // cpuset after a quiet spell.
  void settle();

 private:
  CommandLine serverLauncher();
  void startServer();
  void startMemcached();
  // Throws unless all of the server's processes come to be hosted.
  void awaitHosting();
  void switchOff();
  int usableCores() const;

  const Options options_;
  std::optional<ScopedArbiter> arbiter_;
  std::optional<Memcached> memcached_;
  std::optional<Redis> redis_;
  std::optional<WebServer> webServer_;
  int port_ = 0;
  std::vector<pid_t> serverPids_;
  std::optional<LoadGenerator> load_;
  std::optional<IdleCgroup> idleCgroup_;
  std::unique_ptr<BatchJob> batchJob_;
};

// Throws Unavailable unless memcached is installed and an arbiter can start, so that an experiment
// says so before it has measured anything.
void requireTestbed();

}  // namespace weft::testbed
