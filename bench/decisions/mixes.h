// The machine and the applications for which `weft-bench decisions` has the arbiter decide.
#pragma once

#include <limits>
#include <random>
#include <span>

#include "daemon/decide/topology.h"
#include "weft/arbiter/core_source.h"

namespace weft::bench {

// As many as the arbiter accepts.
inline constexpr int kMixApps = 256;

// 256 CPUs: 2 sockets of 4 NUMA nodes, each with 16 cores of 2 threads.
arbiter::Topology largeMachine();

// What one application asks for, and the limits that it is under.
struct Wish {
  arbiter::CoreRequest request;
  // It has a kernel thread for each core that it may ever ask for.
  int threads = 8;
  // Whether it marks the cores that it gets, to give them up last.
  bool keepsCores = false;
  // The index of the first application with the same user, and that user's budget.
  int user = 0;
  int userLimit = std::numeric_limits<int>::max();
  // The same for the processes of one server. It is -1 for an application in no group.
  int group = -1;
  int groupLimit = std::numeric_limits<int>::max();
};

// A population of applications, and the way in which it changes.
struct Mix {
  // What happens before each decision.
  enum class Change {
    // A random application draws a new wish.
    kRequest,
    // The same, and those that are asked for their cores ignore that until they are preempted.
    kRequestAndForce,
    // A random application ends, and then a new one takes its place.
    kReplacement,
    // The first application asks for every CPU at the best priority, and for none the next time.
    kWholeMachine,
  };

  const char* name;
  // Draws the wish of the application with that index. Only the request differs between draws.
  Wish (*draw)(int app, std::mt19937& random);
  Change change = Change::kRequest;
  // Other work has filled the CPU's caches since the last decision.
  bool coldCaches = false;
};

std::span<const Mix> mixes();

}  // namespace weft::bench
