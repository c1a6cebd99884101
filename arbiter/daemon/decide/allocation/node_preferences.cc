// The allocator's last phase, which honours CoreRequest::coresByNode.
#include <algorithm>
#include <utility>

#include "daemon/decide/allocation/worksheet.h"
#include "daemon/decide/cpu_math.h"
#include "support/error.h"

namespace weft::arbiter::allocation {
namespace {

// Exchanges the CPUs that have been placed, so that applications get the NUMA nodes that they
// prefer. One allocation has it as a temporary, on the thread that called the Allocator.
//
// A CPU is *spare* if it may be traded: it is free, or its owner has no constraint, does not keep
// it, and has more CPUs on that node than it prefers. On a full machine most preferences cannot be
// met, and every allocation tries them again. So the spare CPUs are counted for each application
// and each node, and a trade that is impossible fails without a search.
class Trading {
 public:
  Trading(Worksheet& sheet, std::span<const Demand> demands) : sheet_(sheet), demands_(demands) {}

  void run() {
    sheet_.placed.assign(sheet_.apps.size() * sheet_.nodes.size(), 0);
    for (const Unit& unit : sheet_.units) countForOwner(unit);
    for (Unit& unit : sheet_.units) review(unit);

    // One trade can make way for another. Each meets a preference and undoes none, so this ends.
    for (bool traded = true; std::exchange(traded, false);) {
      for (int app = 0; app < sizeOf(sheet_.apps); ++app) {
        for (int node = 0; sheet_.apps[app].spare > 0 && node < sizeOf(sheet_.nodes); ++node) {
          while (trade(app, node)) traded = true;
        }
      }
    }
  }

 private:
  int& placed(int app, int node) { return sheet_.placed[app * sheet_.nodes.size() + node]; }

  void countForOwner(const Unit& unit) {
    if (unit.owner == kNone) return;
    ++placed(unit.owner, unit.node);
    int& first = sheet_.apps[unit.owner].firstPlaced;
    first = std::min(first, static_cast<int>(&unit - sheet_.units.data()));
  }

  // The CPUs that `app` has on `node`, less those that it prefers there.
  std::int64_t surplus(int app, int node) {
    const auto& preferred = demands_[app].request.coresByNode;
    const auto id = static_cast<std::size_t>(sheet_.nodes[node].id);
    return std::int64_t{placed(app, node)} - (id < preferred.size() ? preferred[id] : 0);
  }

  bool isSpare(const Unit& unit) {
    if (unit.owner == kNone) return true;
    const App& owner = sheet_.apps[unit.owner];
    return !owner.solitary && !owner.bound && surplus(unit.owner, unit.node) > 0 &&
           !contains(demands_[unit.owner].kept, unit.id);
  }

  void setSpare(Unit& unit, bool spare) {
    if (std::exchange(unit.spare, spare) == spare) return;
    const int change = spare ? 1 : -1;
    sheet_.nodes[unit.node].spare += change;
    if (unit.owner != kNone) sheet_.apps[unit.owner].spare += change;
  }

  void review(Unit& unit) { setSpare(unit, isSpare(unit)); }

  // Brings `app` one CPU nearer to what it prefers on `node`. False if it cannot, or need not.
  bool trade(int app, int node) {
    if (sheet_.nodes[node].spare == 0 || sheet_.apps[app].spare == 0 || surplus(app, node) >= 0) {
      return false;
    }
    const App& trader = sheet_.apps[app];
    Unit& given = cheapest(app, std::span(sheet_.units).subspan(trader.firstPlaced), trader.spare,
                           [&](const Unit& unit) { return unit.owner == app; });
    Unit& taken = cheapest(app, sheet_.unitsOf(sheet_.nodes[node]), sheet_.nodes[node].spare,
                           [](const Unit&) { return true; });
    const int other = taken.owner;
    transfer(given, other);
    transfer(taken, app);
    return true;
  }

  void transfer(Unit& unit, int to) {
    setSpare(unit, false);
    const int from = std::exchange(unit.owner, to);
    if (from != kNone) --placed(from, unit.node);
    countForOwner(unit);
    review(unit);
    // The two owners' other CPUs on the node are affected only if a surplus has ended or begun.
    if (from != kNone && placed(from, unit.node) > 0 && surplus(from, unit.node) == 0) {
      reviewAll(from, unit.node);
    }
    if (to != kNone && placed(to, unit.node) > 1 && surplus(to, unit.node) == 1) {
      reviewAll(to, unit.node);
    }
  }

  void reviewAll(int app, int node) {
    for (Unit& unit : sheet_.unitsOf(sheet_.nodes[node])) {
      if (unit.owner == app) review(unit);
    }
  }

  // Of the `count` spare `units` that qualify, the first whose trade by `app` disturbs running
  // threads least.
  template <typename Predicate>
  static Unit& cheapest(int app, std::span<Unit> units, int count, Predicate qualifies) {
    const auto cost = [&](const Unit& unit) {
      if (unit.before == app && unit.owner != app) return 0;
      if (unit.owner == kNone) return 1;
      return unit.owner == unit.before ? 3 : 2;
    };
    Unit* best = nullptr;
    for (Unit& unit : units) {
      if (!unit.spare || !qualifies(unit)) continue;
      if (best == nullptr || cost(unit) < cost(*best)) best = &unit;
      if (--count == 0) break;
    }
    WEFT_CHECK(best != nullptr, "more spare CPUs were counted than there are");
    return *best;
  }

  Worksheet& sheet_;
  const std::span<const Demand> demands_;
};

}  // namespace

void honourNodePreferences(Worksheet& sheet, std::span<const Demand> demands) {
  const auto hasPreference = [](const Demand& one) { return !one.request.coresByNode.empty(); };
  if (std::ranges::any_of(demands, hasPreference)) Trading(sheet, demands).run();
}

}  // namespace weft::arbiter::allocation
