// What the allocator's phases work on.
//
// Vocabulary:
//   solitary  an application with noSharedCores; it takes whole physical cores
//   bound     an application with singleNUMAOnly
//   domain    the CPUs that share both a node and a socket
//   pool      the physical cores of one node and one size that are grantable in full. They are
//             interchangeable, so counting need not say which of them a solitary application gets.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "daemon/decide/allocator.h"

namespace weft::arbiter::allocation {

inline constexpr int kNone = Assignment::kNobody;

// In each of these, the fields after the blank line are scratch for one allocation.

struct Unit {  // A grantable CPU. Those of one physical core are adjacent, as are a node's.
  int id, core, domain, node;

  int before, owner;
  bool ranBefore, kept, idle;
  bool spare;    // It may be traded to meet a preference for a node.
  int nextHeld;  // The next unit with the same `before`. Cores with a kept unit come first.
};

struct Core {
  int first, size, pool;  // `pool` is kNone if a sibling is not grantable.

  int free;
  bool heldBefore;
};

struct Domain {
  int firstCore, endCore, node, package;

  int free;
  int wholeCursor, anyCursor;  // No core before these is wholly free, or has any unit free.
};

struct Node {
  int id;  // The kernel's number.
  int first, size;

  int room;    // Not yet promised to a bound or solitary application, or placed.
  int unheld;  // An estimate of what nobody holds or is about to ask for; it steers choices.
  int spare;   // Its spare units.
};

struct Pool {
  int node, coreSize;
  std::vector<int> cores;

  int left, unheld;
};

struct App {
  std::array<int, kPriorities> unmet{};
  int wanted = 0;
  bool solitary = false, bound = false;
  int account = 0, accountLimit = 0;
  int group = 0, groupLimit = 0;
  int party = 0;               // Those with the same number share one turn.
  App* nextInParty = nullptr;  // A ring of those in its party that still take turns.
  int firstHeld = kNone;
  int heldCursor = kNone;  // Solitary: the first held unit whose core has not been counted again.
  int node = kNone;        // Where it is bound, or else would like to be.
  int count = 0;           // CPUs to run on.
  int footprint = 0;       // CPUs taken, idle ones included.
  int unplaced = 0;
  int home = kNone;                                   // A domain.
  int spare = 0;                                      // Its spare units.
  int firstPlaced = std::numeric_limits<int>::max();  // It owns no unit before this one.
};

struct Share {
  int app, domain, count;
};

template <typename Container>
int sizeOf(const Container& container) {
  return static_cast<int>(container.size());
}

// The machine and the scratch space of one Allocator, which owns it.
struct Worksheet {
  Worksheet(Topology topology, const support::CpuList& grantableCpus);

  // Starts an allocation.
  void reset(std::span<const Demand> demands, const Allocation& previous);

  int indexOf(const App& app) const { return static_cast<int>(&app - apps.data()); }
  std::span<Unit> unitsOf(const Core& core) {
    return std::span(units).subspan(core.first, core.size);
  }
  std::span<Unit> unitsOf(const Node& node) {
    return std::span(units).subspan(node.first, node.size);
  }
  // How many cores of each pool a solitary application has been counted.
  std::span<int> quotaOf(const App& app) {
    return std::span(quotas).subspan(indexOf(app) * pools.size(), pools.size());
  }

  // One more than the highest CPU number.
  int idLimit = 0;
  std::vector<Unit> units;
  std::vector<Core> cores;
  std::vector<Domain> domains;
  std::vector<Node> nodes;
  std::vector<Pool> pools;

  // Scratch, kept so that an allocation does not touch the heap.
  std::vector<App> apps;
  std::vector<int> quotas;
  // Of counting alone. `free` is the CPUs not yet booked, and `accounts` and `groups` those booked
  // to each.
  int free = 0;
  std::vector<int> accounts, groups, oldQuota, candidates;
  // For each party that still takes turns, the member of its ring before the one whose turn it is.
  std::vector<App*> turns;
  // For each party, its index in `turns` while that is being filled.
  std::vector<int> turnOfParty;
  // Of placing alone.
  std::vector<Share> shares;
  // Of trading alone. How many CPUs each application has on each node.
  std::vector<int> placed;

 private:
  void listHeld(bool kept);
};

// Decides how many CPUs each application gets, and on which node if it insists on one.
void count(Worksheet& sheet);

// Then picks the CPUs. It cannot fail.
void place(Worksheet& sheet);

// Last, moves applications to the nodes that they prefer, leaving each as many CPUs as it has. A
// CPU is traded for a free one, or for one that its application has no preference for. Kept CPUs
// stay, and so do applications with a constraint.
void honourNodePreferences(Worksheet& sheet, std::span<const Demand> demands);

}  // namespace weft::arbiter::allocation
