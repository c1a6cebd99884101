#pragma once

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "daemon/decide/topology.h"
#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

namespace allocation {
struct Worksheet;
}

// One application's request, with the limit that applies to it.
struct Demand {
  CoreRequest request;
  // Demands with the same account, a number below the count of demands, share a limit: this one
  // gets nothing that would take the account above `accountLimit` CPUs, idle ones included.
  int account = 0;
  int accountLimit = std::numeric_limits<int>::max();
  // The CPUs that the application holds and wants to give up last.
  support::CpuList kept;
  // The same for the processes of one application, which also share one turn. `group` is the index
  // of the first of them, or kAlone.
  static constexpr int kAlone = -1;
  int group = kAlone;
  int groupLimit = std::numeric_limits<int>::max();
  // All demands of the account share one turn, whatever their groups. `account` must then be the
  // index of the first of them.
  bool accountHasOneTurn = false;
};

// What the allocator has decided for one CPU.
struct Assignment {
  static constexpr int kNobody = -1;

  // An index into the demands.
  int app = kNobody;
  // Kept empty, because it is the sibling of a CPU whose application shares no physical core.
  bool idle = false;

  bool operator==(const Assignment&) const = default;
};

// Indexed by CPU number.
using Allocation = std::vector<Assignment>;

// Decides which application gets which CPU. The decision depends only on the demands and on the
// previous allocation. The broker owns it, and one thread calls it.
//
// It serves priority 0 first. Within a priority the applications take one CPU each in turn, in the
// order of the demands, and one whose constraints cannot be met passes its turn. The demands
// of a group have one turn between them, and use it in rotation. CPUs then stay with their
// applications where they can; new ones come as whole physical cores of one socket where there are
// such. Last, CPUs are traded to meet the preferences for NUMA nodes.
class Allocator {
 public:
  // `topology` lists every online CPU, so that siblings that are not `grantable` are known.
  Allocator(const Topology& topology, const support::CpuList& grantable);
  Allocator(Allocator&&) noexcept;
  Allocator& operator=(Allocator&&) noexcept;
  ~Allocator();

  // Replaces the previous `allocation` (of any size) with the next.
  void allocate(std::span<const Demand> demands, Allocation& allocation);

 private:
  std::unique_ptr<allocation::Worksheet> sheet_;
};

}  // namespace weft::arbiter
