// memcached, a batch job and a load generator, arranged on this machine's CPUs.
//
// The generator has the lowest CPU, which an arbiter never grants, at real-time priority where
// that is allowed: it stands in for clients on other machines, which no batch job delays. Stock
// memcached is pinned to the other CPUs. The batch job has one worker per CPU.
#pragma once

#include <optional>

#include "bench/batch_job.h"
#include "bench/load_generator.h"
#include "bench/memcached.h"
#include "bench/placement.h"
#include "bench/scoped_arbiter.h"

namespace weft::bench {

enum class Server { kStock, kWeft, kWeftLending, kWeftWithoutArbiter };
// kPinnedAway is at nice 0, on the generator's CPU only.
enum class Batch { kNone, kNice0, kNice10, kSchedIdle, kPinnedAway };

class Testbed {
 public:
  // Starts everything and stores the keys. Throws if the caller may use only one CPU.
  Testbed(Server server, Batch batch, const Workload& workload = {}, Job job = Job::kMatrices);

  const support::CpuList& cpus() const { return cpus_; }
  // All but the generator's.
  support::CpuList serverCpus() const { return {cpus_.begin() + 1, cpus_.end()}; }
  // For a thread that watches: ahead of the batch job, behind the generator.
  Placement observerPlacement() const { return {.cpu = cpus_[0], .realTimePriority = 1}; }

  Memcached& memcached() { return *memcached_; }
  LoadGenerator& load() { return *load_; }
  // These two throw if there is none.
  ScopedArbiter& arbiter() { return arbiter_.value(); }
  BatchJob& batchJob() { return batchJob_.value(); }

  // The cores that the arbiter has granted to memcached.
  support::CpuList grantedCores() { return arbiter().coresOf(memcached_->pid()); }
  // How many cores memcached holds, whoever gave them.
  int coresHeld();

 private:
  support::CpuList cpus_;
  std::optional<ScopedArbiter> arbiter_;
  std::optional<Memcached> memcached_;
  std::optional<LoadGenerator> load_;
  std::optional<BatchJob> batchJob_;
};

// The CPUs that the caller may use. Throws if there are too few to dedicate one.
support::CpuList requireTwoCpus();

}  // namespace weft::bench
