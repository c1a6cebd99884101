// One measurement of one primary, with new backups and new clients.
#pragma once

#include <string>

#include "bench/vocabulary.h"
#include "store_layout.h"

namespace weft::bench {

struct StorePrimary {
  // As weft-peer-store takes it, or empty for the example itself.
  std::string mode;
  // For each of its CPUs; 0 for a thread per client.
  int threadsPerCpu = 1;
};

// One sample of each per trial.
struct StoreFigures {
  Samples rate;
  Samples p50Us;
  Samples p99Us;
  // Polling counts as use here.
  Samples primaryCpuUs;
  Samples primaryPercent;
  // Of the clients' CPUs, with the backups if they share those. Polling does not count.
  Samples loadPercent;
  // Of one CPU, for the busiest backup.
  Samples backupPercent;
  // Only for Weft: the time for which its cores had a thread to run, and the requests that got one.
  Samples busyPercent;
  Samples ownThreadPercent;
};

void runStoreTrial(const StoreLayout& layout, const StorePrimary& primary, double writeShare,
                   Clock::duration length, StoreFigures& into);

}  // namespace weft::bench
