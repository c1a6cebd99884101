// A server, a batch job and a load generator, arranged on this machine's CPUs.
//
// The generator has the clients' CPUs, which the arbiter never grants, at real-time priority where
// that is allowed: it stands in for clients on other machines, which no batch job delays. A server
// with no arbiter is pinned to the other CPUs. The batch job has one worker per CPU.
#pragma once

#include <optional>

#include "testbed/batch_job.h"
#include "testbed/cpu_split.h"
#include "testbed/load_generator.h"
#include "testbed/memcached.h"
#include "testbed/placement.h"
#include "testbed/redis.h"
#include "testbed/scoped_arbiter.h"

namespace weft::testbed {

enum class Server { kStock, kWeft, kWeftLending, kWeftWithoutArbiter };
// kPinnedAway is at nice 0, on the generator's CPUs only.
enum class Batch { kNone, kNice0, kNice10, kSchedIdle, kPinnedAway };

class Testbed {
 public:
  struct Options {
    Server server = Server::kStock;
    Batch batch = Batch::kNone;
    Job job = Job::kMatrices;
    // Its protocol decides between memcached and Redis.
    Workload workload;
    // memcached's. With 0, stock has one per CPU of its own and at least its default of 4, and Weft
    // chooses.
    int workers = 0;
    // Weft holds all the cores that the server can use from the start, whatever the load.
    bool holdsCores = false;
    // A generator that never sleeps must not be a real-time thread, which the kernel would
    // throttle.
    bool realTimeLoad = true;
    CpuSplit cpus = splitCpus();
  };

  // Starts everything and stores the keys. Throws Unavailable if the machine lacks something.
  explicit Testbed(Options options);

  const CpuSplit& cpus() const { return options_.cpus; }
  const Workload& workload() const { return options_.workload; }
  // For a thread that watches: ahead of the batch job, behind the generator.
  Placement observerPlacement() const { return {.cpu = cpus().clients[0], .realTimePriority = 1}; }

  int port() const { return memcached_ ? memcached_->port() : redis_->port(); }
  pid_t serverPid() const { return memcached_ ? memcached_->pid() : redis_->pid(); }
  LoadGenerator& load() { return *load_; }
  // These three throw if there is none.
  Memcached& memcached() { return memcached_.value(); }
  ScopedArbiter& arbiter() { return arbiter_.value(); }
  BatchJob& batchJob() { return batchJob_.value(); }

  // What the batch job has produced so far; kNoValue without one.
  double batchProducts() const;
  // The cores that the arbiter has granted to the server.
  support::CpuList grantedCores() { return arbiter().coresOf(serverPid()); }
  // How many cores the server holds, whoever gave them.
  int coresHeld();
  // Waits until it holds none, and a little longer: a cpuset is slowest to change after a quiet
  // spell.
  void settle();

 private:
  CommandLine serverLauncher();
  void startServer();
  void startBatchJob();
  int usableCores() const;

  const Options options_;
  std::optional<ScopedArbiter> arbiter_;
  std::optional<Memcached> memcached_;
  std::optional<Redis> redis_;
  std::optional<LoadGenerator> load_;
  std::optional<BatchJob> batchJob_;
};

// Throws Unavailable unless memcached is installed and an arbiter can start, so that an experiment
// says so before it has measured anything.
void requireTestbed();

}  // namespace weft::testbed
