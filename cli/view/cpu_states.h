// What each CPU is doing, according to a status.
#pragma once

#include <array>
#include <map>
#include <string>

#include "arbiter/control.h"

namespace weft::cli {

// What one CPU is being used for, as the map, the JSON and the metrics show it.
struct CpuState {
  enum class Use { kReserved, kUnmanaged, kEmpty, kDedicated, kLent };
  // In the order of Use. JSON and metrics use these names, so they are a promise.
  static constexpr std::array kNames{"reserved", "unmanaged", "empty", "dedicated", "lent"};

  std::string name() const { return kNames.at(static_cast<std::size_t>(use)); }

  Use use = Use::kEmpty;
  // For a dedicated or a lent one, an index into Status::apps; else -1.
  int app = -1;
};

// By CPU number.
inline std::map<int, CpuState> cpuStatesOf(const arbiter::Status& status) {
  std::map<int, CpuState> states;
  const auto mark = [&](const support::CpuList& cpus, CpuState::Use use, int app = -1) {
    for (const int cpu : cpus) states[cpu] = {use, app};
  };
  for (const auto& core : status.cores) mark(core.cpus, CpuState::Use::kEmpty);
  mark(status.unmanagedCpus, CpuState::Use::kUnmanaged);
  mark(status.reservedCpus, CpuState::Use::kReserved);
  for (int app = 0; app < std::ssize(status.apps); ++app) {
    mark(status.apps[app].cpus, CpuState::Use::kDedicated, app);
    mark(status.apps[app].lentCpus, CpuState::Use::kLent, app);
  }
  return states;
}

}  // namespace weft::cli
