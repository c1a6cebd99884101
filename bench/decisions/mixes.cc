#include "decisions/mixes.h"

#include <array>

#include "daemon/os/load_topology.h"

namespace weft::bench {
namespace {

constexpr int kNodes = 8;

// Together these want half of the machine. Every other one has its cores lent.
Wish plain(int app, std::mt19937& random) {
  Wish wish{.request = {.lend = app % 2 == 0}, .user = app};
  wish.request.coresByPriority[arbiter::kDefaultPriority] = random() % 2;
  return wish;
}

// Each asks at two random priorities, and together they want twice the machine.
Wish prioritised(int app, std::mt19937& random) {
  Wish wish{.request = {.lend = app % 2 == 0}, .user = app};
  for (int level = 0; level < 2; ++level) {
    wish.request.coresByPriority[random() % arbiter::kPriorities] += random() % 3;
  }
  return wish;
}

// Each user has 8 processes, which make 2 servers.
void limit(Wish& wish, int app) {
  wish.user = app / 8 * 8;
  wish.userLimit = 9;
  wish.group = app / 4 * 4;
  wish.groupLimit = 6;
}

// `kind` counts through no constraint, each of the two, and both.
void constrain(Wish& wish, int kind) {
  wish.request.noSharedCores = kind % 2 == 1;
  wish.request.singleNUMAOnly = kind % 4 >= 2;
}

void preferNodes(Wish& wish, int app, std::mt19937& random) {
  wish.request.coresByNode.resize(kNodes);
  for (const std::uint32_t cores : wish.request.coresByPriority) {
    wish.request.coresByNode[random() % kNodes] += cores;
  }
  wish.keepsCores = app % 8 == 0;
}

Wish limited(int app, std::mt19937& random) {
  Wish wish = prioritised(app, random);
  limit(wish, app);
  return wish;
}

Wish constrained(int app, std::mt19937& random) {
  Wish wish = prioritised(app, random);
  constrain(wish, app);
  return wish;
}

Wish preferring(int app, std::mt19937& random) {
  Wish wish = prioritised(app, random);
  preferNodes(wish, app, random);
  return wish;
}

// Seven of eight would take 2 cores each at the worst priority. The others displace them.
Wish displacing(int app, std::mt19937& random) {
  Wish wish{.user = app};
  if (app % 8 == 0) {
    wish.request.coresByPriority.front() = random() % (wish.threads + 1);
  } else {
    wish.request.coresByPriority.back() = 1 + random() % 3;
  }
  return wish;
}

// A preference has no effect beside a constraint, so each application has the one or the other.
Wish everything(int app, std::mt19937& random) {
  Wish wish = limited(app, random);
  if (app / 4 % 2 == 0) {
    preferNodes(wish, app, random);
  } else {
    constrain(wish, app);
  }
  return wish;
}

using enum Mix::Change;

constexpr std::array kMixes = {
    Mix{"plain requests", plain},
    Mix{"priorities", prioritised},
    Mix{"budgets and groups", limited},
    Mix{"constraints", constrained},
    Mix{"node preferences", preferring},
    Mix{"preemption", displacing, kRequestAndForce},
    Mix{"all of these", everything, kRequestAndForce},
    Mix{"arrivals and departures", everything, kReplacement},
    Mix{"most CPUs change hands", preferring, kWholeMachine},
    Mix{"cold caches", everything, kRequest, /*coldCaches=*/true},
};

}  // namespace

arbiter::Topology largeMachine() { return arbiter::loadTopology("package:2 numa:4 core:16 pu:2"); }

std::span<const Mix> mixes() { return kMixes; }

}  // namespace weft::bench
