// The allocator's second phase: which CPUs, so that few move and physical cores stay whole.
#include <algorithm>
#include <tuple>
#include <utility>

#include "daemon/decide/allocation/worksheet.h"
#include "support/error.h"

namespace weft::arbiter::allocation {
namespace {

// Chooses the CPUs for the counts in the worksheet. One allocation has it as a temporary, on the
// thread that called the Allocator.
class Placing {
 public:
  explicit Placing(Worksheet& sheet) : sheet_(sheet) {}

  void run() {
    placeSolitary();
    placeSharing();
  }

 private:
  void give(App& app, Unit& unit) {
    unit.owner = sheet_.indexOf(app);
    --sheet_.cores[unit.core].free;
    if (app.home == kNone) app.home = unit.domain;
  }

  void giveCore(App& app, Core& core) {
    --sheet_.quotaOf(app)[core.pool];
    for (Unit& unit : sheet_.unitsOf(core)) {
      give(app, unit);
      --sheet_.domains[unit.domain].free;
      unit.idle = true;
    }
  }

  void placeSolitary() {
    for (App& app : sheet_.apps) {
      app.unplaced = app.count;
      if (!app.solitary) continue;
      for (int held = app.firstHeld; held != kNone; held = sheet_.units[held].nextHeld) {
        Core& core = sheet_.cores[sheet_.units[held].core];
        if (core.pool != kNone && core.free > 0 && sheet_.quotaOf(app)[core.pool] > 0)
          giveCore(app, core);
      }
    }
    for (App& app : sheet_.apps) {
      if (!app.solitary) continue;
      for (int pool = 0; pool < sizeOf(sheet_.pools); ++pool) {
        while (sheet_.quotaOf(app)[pool] > 0) giveCore(app, bestCore(app, sheet_.pools[pool]));
      }
    }
    // Every unit given so far is idle. Pick those to run on, the kept first, then those that ran.
    for (const int leastMerit : {2, 1, 0}) {
      for (Unit& unit : sheet_.units) {
        if (!unit.idle || sheet_.apps[unit.owner].unplaced == 0) continue;
        const bool ran = unit.before == unit.owner && unit.ranBefore;
        if (!(ran && unit.kept) && (ran ? 1 : 0) < leastMerit) continue;
        unit.idle = false;
        --sheet_.apps[unit.owner].unplaced;
      }
    }
  }

  Core& bestCore(const App& app, const Pool& pool) {
    Core* best = nullptr;
    int bestMerit = -1;
    for (const int index : pool.cores) {
      Core& core = sheet_.cores[index];
      if (core.free == 0) continue;
      const bool atHome = app.home == kNone || sheet_.units[core.first].domain == app.home;
      const int merit = (core.heldBefore ? 0 : 2) + (atHome ? 1 : 0);
      if (merit == 3) return core;
      if (merit > bestMerit) std::tie(best, bestMerit) = std::pair(&core, merit);
    }
    WEFT_CHECK(best != nullptr, "a pool was counted more cores than it has");
    return *best;
  }

  // How many more CPUs of a domain `app` may have without taking what a bound one was promised.
  int available(const App& app, const Domain& domain) const {
    if (app.bound) return domain.node == app.node ? domain.free : 0;
    return std::min(domain.free, sheet_.nodes[domain.node].room);
  }

  void claim(App& app, Domain& domain, int cpus) {
    app.unplaced -= cpus;
    domain.free -= cpus;
    if (!app.bound) sheet_.nodes[domain.node].room -= cpus;
  }

  void tryToGive(App& app, Unit& unit) {
    Domain& domain = sheet_.domains[unit.domain];
    if (app.unplaced == 0 || unit.owner != kNone || available(app, domain) == 0) return;
    claim(app, domain, 1);
    give(app, unit);
  }

  void keepHeld(App& app) {
    // One that shrinks keeps what it has marked first, and then its complete physical cores.
    for (int held = app.firstHeld; held != kNone; held = sheet_.units[held].nextHeld) {
      if (sheet_.units[held].kept) tryToGive(app, sheet_.units[held]);
    }
    const auto wasOwn = [&](const Unit& unit) { return unit.before == sheet_.indexOf(app); };
    for (const bool onlyComplete : {true, false}) {
      for (int held = app.firstHeld; held != kNone && app.unplaced > 0;) {
        const Core& core = sheet_.cores[sheet_.units[held].core];
        const auto siblings = sheet_.unitsOf(core);
        if (!onlyComplete ||
            (core.pool != kNone && std::all_of(siblings.begin(), siblings.end(), wasOwn))) {
          tryToGive(app, sheet_.units[held]);
        }
        held = sheet_.units[held].nextHeld;
      }
    }
  }

  void completeCores(App& app) {
    for (int held = app.firstHeld; held != kNone && app.unplaced > 0;) {
      if (sheet_.units[held].owner == sheet_.indexOf(app)) {
        for (Unit& sibling : sheet_.unitsOf(sheet_.cores[sheet_.units[held].core]))
          tryToGive(app, sibling);
      }
      held = sheet_.units[held].nextHeld;
    }
  }

  void shareOutDomains(App& app) {
    while (app.unplaced > 0) {
      const auto merit = [&](const Domain& domain) {
        const int cpus = available(app, domain);
        const Domain* home = app.home == kNone ? nullptr : &sheet_.domains[app.home];
        return std::tuple(cpus > 0, &domain == home, home && domain.package == home->package, cpus);
      };
      const auto best = std::max_element(sheet_.domains.begin(), sheet_.domains.end(),
                                         [&](auto& a, auto& b) { return merit(a) < merit(b); });
      const Share share{sheet_.indexOf(app), static_cast<int>(best - sheet_.domains.begin()),
                        std::min(app.unplaced, available(app, *best))};
      WEFT_CHECK(share.count > 0, "more CPUs were counted than can be placed");
      claim(app, *best, share.count);
      if (app.home == kNone) app.home = share.domain;
      sheet_.shares.push_back(share);
    }
  }

  // The domain's next physical core that is grantable in full and wholly free, or null.
  Core* nextWholeCore(Domain& domain) {
    for (; domain.wholeCursor < domain.endCore; ++domain.wholeCursor) {
      Core& core = sheet_.cores[domain.wholeCursor];
      if (core.pool != kNone && core.free == core.size) return &core;
    }
    return nullptr;
  }

  void fill(Share& share, const Core& core) {
    for (Unit& unit : sheet_.unitsOf(core)) {
      if (share.count == 0 || unit.owner != kNone) continue;
      give(sheet_.apps[share.app], unit);
      --share.count;
    }
  }

  void placeSharing() {
    sheet_.shares.clear();
    for (App& app : sheet_.apps) keepHeld(app);
    for (App& app : sheet_.apps) completeCores(app);
    for (App& app : sheet_.apps) shareOutDomains(app);

    // Whole cores go to those who can fill them before any is split.
    for (Share& share : sheet_.shares) {
      for (Core* core = nullptr;
           (core = nextWholeCore(sheet_.domains[share.domain])) && core->size <= share.count;) {
        fill(share, *core);
      }
    }
    for (Share& share : sheet_.shares) {
      Domain& domain = sheet_.domains[share.domain];
      while (share.count > 0) {
        while (sheet_.cores[domain.anyCursor].free == 0) ++domain.anyCursor;
        const Core* whole = nextWholeCore(domain);
        fill(share, whole != nullptr ? *whole : sheet_.cores[domain.anyCursor]);
      }
    }
  }

  Worksheet& sheet_;
};

}  // namespace

void place(Worksheet& sheet) { Placing(sheet).run(); }

}  // namespace weft::arbiter::allocation
