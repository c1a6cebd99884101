#pragma once

#include "bench/vocabulary.h"
#include "testbed/cpu_split.h"

namespace weft::bench {

// Which CPUs the processes of a replicated store and its clients have.
struct StoreLayout {
  static constexpr int kBackups = 3;

  StoreLayout(const CpuSplit& split, int clientsPerCpu)
      : primaryCpus(split.server),
        clientCpus(split.clients),
        backupCpus(split.clients),
        clients(clientsPerCpu * static_cast<int>(split.server.size())) {
    if (std::ssize(clientCpus) < 4L * kBackups) return;
    backupCpus.assign(clientCpus.end() - kBackups, clientCpus.end());
    clientCpus.resize(clientCpus.size() - kBackups);
  }

  support::CpuList primaryCpus;
  support::CpuList clientCpus;
  // The same as the clients', unless there are enough to give each backup its own.
  support::CpuList backupCpus;
  int clients;
};

}  // namespace weft::bench
