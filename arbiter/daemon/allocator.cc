// Two phases. Counting decides how many CPUs each application gets, and on which NUMA node if it
// insists on one. Placing then picks the CPUs, and cannot fail.
//
// Vocabulary:
//   solitary  an application with noSharedCores; it takes whole physical cores
//   bound     an application with singleNUMAOnly
//   domain    the CPUs that share both a node and a socket
//   pool      the physical cores of one node and one size that are grantable in full. They are
//             interchangeable, so counting need not say which of them a solitary application gets.
#include "daemon/allocator.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "daemon/cpu_math.h"
#include "daemon/node_preferences.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

constexpr int kNone = Assignment::kNobody;

// In each of these, the fields after the blank line are scratch for one allocation.

struct Unit {  // A grantable CPU. Those of one physical core are adjacent.
  int id, core, domain, node;

  int before, owner;
  bool ranBefore, kept, idle;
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
  int size;

  int room;    // Not yet promised to a bound or solitary application, or placed.
  int unheld;  // An estimate of what nobody holds or is about to ask for; it steers choices.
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
  int firstHeld = kNone;
  int heldCursor = kNone;  // Solitary: the first held unit whose core has not been counted again.
  int node = kNone;        // Where it is bound, or else would like to be.
  int count = 0;           // CPUs to run on.
  int footprint = 0;       // CPUs taken, idle ones included.
  int unplaced = 0;
  int home = kNone;  // A domain.
};

struct Share {
  int app, domain, count;
};

}  // namespace

class Allocator::Solver {
 public:
  Solver(Topology topology, const CpuList& grantable) {
    std::set<int> partialCores;
    std::erase_if(topology, [&](const Cpu& cpu) {
      idLimit_ = std::max(idLimit_, cpu.id + 1);
      if (contains(grantable, cpu.id)) return false;
      partialCores.insert(cpu.core);
      return true;
    });
    std::sort(topology.begin(), topology.end(), [](const Cpu& a, const Cpu& b) {
      return std::tie(a.node, a.package, a.core, a.id) < std::tie(b.node, b.package, b.core, b.id);
    });

    const Cpu* last = nullptr;
    for (const Cpu& cpu : topology) {
      const bool newNode = last == nullptr || cpu.node != last->node;
      const bool newDomain = newNode || cpu.package != last->package;
      if (newNode) nodes_.push_back({});
      if (newDomain) {
        domains_.push_back(
            {.firstCore = sizeOf(cores_), .node = sizeOf(nodes_) - 1, .package = cpu.package});
      }
      if (newDomain || cpu.core != last->core) {
        cores_.push_back({.first = sizeOf(units_), .pool = kNone});
      }
      units_.push_back({cpu.id, sizeOf(cores_) - 1, sizeOf(domains_) - 1, sizeOf(nodes_) - 1});
      ++cores_.back().size;
      ++nodes_.back().size;
      domains_.back().endCore = sizeOf(cores_);
      last = &cpu;
    }

    std::map<std::pair<int, int>, int> poolOf;
    for (int index = 0; index < sizeOf(cores_); ++index) {
      Core& core = cores_[index];
      if (partialCores.contains(topology[core.first].core)) continue;
      const int node = units_[core.first].node;
      const auto [entry, added] = poolOf.try_emplace({node, core.size}, sizeOf(pools_));
      if (added) pools_.push_back({.node = node, .coreSize = core.size});
      core.pool = entry->second;
      pools_[core.pool].cores.push_back(index);
    }
    grantable_ = std::move(topology);
  }

  void allocate(std::span<const Demand> demands, Allocation& allocation) {
    allocation.resize(idLimit_);
    reset(demands, allocation);
    count();
    placeSolitary();
    placeSharing();
    previous_.swap(allocation);
    allocation.assign(idLimit_, Assignment{});
    for (const Unit& unit : units_) allocation[unit.id] = {unit.owner, unit.idle};
    honourNodePreferences(grantable_, demands, previous_, allocation);
  }

 private:
  template <typename Container>
  static int sizeOf(const Container& container) {
    return static_cast<int>(container.size());
  }
  int indexOf(const App& app) const { return static_cast<int>(&app - apps_.data()); }
  std::span<Unit> unitsOf(const Core& core) {
    return std::span(units_).subspan(core.first, core.size);
  }
  // How many cores of each pool a solitary application has been counted.
  std::span<int> quotaOf(const App& app) {
    return std::span(quotas_).subspan(indexOf(app) * pools_.size(), pools_.size());
  }

  void reset(std::span<const Demand> demands, const Allocation& previous) {
    free_ = sizeOf(units_);
    apps_.assign(demands.size(), App{});
    accounts_.assign(demands.size(), 0);
    quotas_.assign(demands.size() * pools_.size(), 0);
    for (App& app : apps_) {
      const Demand& demand = demands[indexOf(app)];
      WEFT_CHECK(demand.account >= 0 && demand.account < sizeOf(demands), "no such account");
      for (int priority = 0; priority < kPriorities; ++priority) {
        const std::uint32_t most = free_ - app.wanted;
        app.unmet[priority] =
            static_cast<int>(std::min(demand.request.coresByPriority[priority], most));
        app.wanted += app.unmet[priority];
      }
      app.solitary = demand.request.noSharedCores;
      app.bound = demand.request.singleNUMAOnly;
      app.account = demand.account;
      app.accountLimit = demand.accountLimit;
    }

    for (Node& node : nodes_) node.room = node.unheld = node.size;
    for (Pool& pool : pools_) pool.left = pool.unheld = sizeOf(pool.cores);
    for (Core& core : cores_) {
      core.free = core.size;
      core.heldBefore = false;
    }
    for (Domain& domain : domains_) {
      domain.free = 0;
      domain.wholeCursor = domain.anyCursor = domain.firstCore;
    }
    for (Unit& unit : units_) {
      const Assignment& was = previous[unit.id];
      WEFT_CHECK(was.app < sizeOf(apps_), "the previous allocation names an unknown application");
      unit.before = was.app;
      unit.ranBefore = !was.idle;
      unit.kept = was.app != kNone && contains(demands[was.app].kept, unit.id);
      unit.owner = kNone;
      unit.idle = false;
      ++domains_[unit.domain].free;
      if (was.app == kNone) continue;
      --nodes_[unit.node].unheld;
      Core& core = cores_[unit.core];
      if (!std::exchange(core.heldBefore, true) && core.pool != kNone) --pools_[core.pool].unheld;
    }
    listHeld(/*kept=*/false);
    listHeld(/*kept=*/true);
  }

  // Puts the held units of the cores with, or without, a kept unit at the head of their lists.
  void listHeld(bool kept) {
    for (int index = sizeOf(units_) - 1; index >= 0; --index) {
      Unit& unit = units_[index];
      if (unit.before == kNone) continue;
      const auto keptByIt = [&](const Unit& one) { return one.kept && one.before == unit.before; };
      if (std::ranges::any_of(unitsOf(cores_[unit.core]), keptByIt) != kept) continue;
      App& app = apps_[unit.before];
      unit.nextHeld = std::exchange(app.firstHeld, index);
      app.heldCursor = index;
      app.node = unit.node;
    }
  }

  // ---- Counting ----

  void count() {
    // Moving to another node, or shedding a core, leaves room for those that passed their turn.
    do {
      roomFreed_ = false;
      for (int priority = 0; priority < kPriorities; ++priority) countPriority(priority);
    } while (roomFreed_);
  }

  void countPriority(int priority) {
    turns_.clear();
    for (App& app : apps_) {
      if (app.unmet[priority] > 0) turns_.push_back(&app);
    }
    while (!turns_.empty()) {
      std::size_t kept = 0;
      for (App* app : turns_) {
        if (!makeRoomForOneMore(*app)) continue;
        if (++app->count == app->wanted) shedSpareCores(*app);
        if (--app->unmet[priority] > 0) turns_[kept++] = app;
      }
      turns_.resize(kept);
    }
  }

  bool makeRoomForOneMore(App& app) {
    if (app.footprint > app.count) return true;
    if (!affords(app, 1)) return false;
    if (app.node == kNone && (app.bound || app.solitary)) {
      const auto emptiest = std::max_element(nodes_.begin(), nodes_.end(),
                                             [](auto& a, auto& b) { return a.unheld < b.unheld; });
      app.node = static_cast<int>(emptiest - nodes_.begin());
      emptiest->unheld -= app.wanted;
    }
    return grow(app) || (app.bound && moveAndGrow(app));
  }

  // Among cores of unequal size, a large one that came last can make a small one needless.
  void shedSpareCores(App& app) {
    for (int pool = 0; app.footprint > app.count && pool < sizeOf(pools_); ++pool) {
      while (quotaOf(app)[pool] > 0 && pools_[pool].coreSize <= app.footprint - app.count) {
        bookCores(app, pool, -1);
        roomFreed_ = true;
      }
    }
  }

  bool affords(const App& app, int cpus) const {
    return cpus <= free_ && accounts_[app.account] + cpus <= app.accountLimit;
  }

  // Books `cpus` (negative to undo) on `node`, or on no node in particular.
  void book(App& app, int node, int cpus) {
    app.footprint += cpus;
    accounts_[app.account] += cpus;
    free_ -= cpus;
    if (node != kNone) nodes_[node].room -= cpus;
  }

  void bookCores(App& app, int pool, int cores) {
    quotaOf(app)[pool] += cores;
    pools_[pool].left -= cores;
    book(app, pools_[pool].node, cores * pools_[pool].coreSize);
  }

  bool grow(App& app) {
    if (app.solitary) {
      const int pool = choosePool(app);
      if (pool != kNone) bookCores(app, pool, 1);
      return pool != kNone;
    }
    if (!affords(app, 1) || (app.bound && nodes_[app.node].room == 0)) return false;
    book(app, app.bound ? app.node : kNone, 1);
    return true;
  }

  int choosePool(App& app) {
    const auto usable = [&](const Pool& pool) {
      return pool.left > 0 && pool.coreSize <= nodes_[pool.node].room &&
             affords(app, pool.coreSize) && (!app.bound || pool.node == app.node);
    };
    while (app.heldCursor != kNone) {
      const int core = units_[app.heldCursor].core;
      while (app.heldCursor != kNone && units_[app.heldCursor].core == core) {
        app.heldCursor = units_[app.heldCursor].nextHeld;
      }
      const int pool = cores_[core].pool;
      if (pool != kNone && usable(pools_[pool])) return pool;
    }
    const auto merit = [&](const Pool& pool) {
      const bool fillsIt = pool.coreSize <= app.wanted - app.footprint;
      return std::tuple(pool.unheld > 0, pool.node == app.node,
                        fillsIt ? pool.coreSize : -pool.coreSize);
    };
    Pool* best = nullptr;
    for (Pool& pool : pools_) {
      if (usable(pool) && (best == nullptr || merit(pool) > merit(*best))) best = &pool;
    }
    if (best == nullptr) return kNone;
    --best->unheld;
    return static_cast<int>(best - pools_.data());
  }

  void unbookAll(App& app) {
    if (!app.solitary) return book(app, app.node, -app.footprint);
    for (int pool = 0; pool < sizeOf(pools_); ++pool) bookCores(app, pool, -quotaOf(app)[pool]);
  }

  // Rebinds an application whose node is full to the roomiest node that holds one CPU more.
  bool moveAndGrow(App& app) {
    candidates_.clear();
    for (int node = 0; node < sizeOf(nodes_); ++node) {
      if (node != app.node && nodes_[node].room > app.count) candidates_.push_back(node);
    }
    if (candidates_.empty()) return false;
    std::sort(candidates_.begin(), candidates_.end(), [&](int a, int b) {
      return std::pair(-nodes_[a].room, a) < std::pair(-nodes_[b].room, b);
    });

    const int oldNode = app.node;
    oldQuota_.assign(quotaOf(app).begin(), quotaOf(app).end());
    unbookAll(app);
    for (const int node : candidates_) {
      app.node = node;
      while (app.footprint <= app.count && grow(app)) continue;
      if (app.footprint > app.count) return roomFreed_ = true;
      unbookAll(app);
    }
    app.node = oldNode;
    if (!app.solitary) book(app, oldNode, app.count);
    for (int pool = 0; pool < sizeOf(pools_); ++pool) bookCores(app, pool, oldQuota_[pool]);
    return false;
  }

  // ---- Placing ----

  void give(App& app, Unit& unit) {
    unit.owner = indexOf(app);
    --cores_[unit.core].free;
    if (app.home == kNone) app.home = unit.domain;
  }

  void giveCore(App& app, Core& core) {
    --quotaOf(app)[core.pool];
    for (Unit& unit : unitsOf(core)) {
      give(app, unit);
      --domains_[unit.domain].free;
      unit.idle = true;
    }
  }

  void placeSolitary() {
    for (App& app : apps_) {
      app.unplaced = app.count;
      if (!app.solitary) continue;
      for (int held = app.firstHeld; held != kNone; held = units_[held].nextHeld) {
        Core& core = cores_[units_[held].core];
        if (core.pool != kNone && core.free > 0 && quotaOf(app)[core.pool] > 0) giveCore(app, core);
      }
    }
    for (App& app : apps_) {
      if (!app.solitary) continue;
      for (int pool = 0; pool < sizeOf(pools_); ++pool) {
        while (quotaOf(app)[pool] > 0) giveCore(app, bestCore(app, pools_[pool]));
      }
    }
    // Every unit given so far is idle. Pick those to run on, the kept first, then those that ran.
    for (const int leastMerit : {2, 1, 0}) {
      for (Unit& unit : units_) {
        if (!unit.idle || apps_[unit.owner].unplaced == 0) continue;
        const bool ran = unit.before == unit.owner && unit.ranBefore;
        if (!(ran && unit.kept) && (ran ? 1 : 0) < leastMerit) continue;
        unit.idle = false;
        --apps_[unit.owner].unplaced;
      }
    }
  }

  Core& bestCore(const App& app, const Pool& pool) {
    Core* best = nullptr;
    int bestMerit = -1;
    for (const int index : pool.cores) {
      Core& core = cores_[index];
      if (core.free == 0) continue;
      const bool atHome = app.home == kNone || units_[core.first].domain == app.home;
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
    return std::min(domain.free, nodes_[domain.node].room);
  }

  void claim(App& app, Domain& domain, int cpus) {
    app.unplaced -= cpus;
    domain.free -= cpus;
    if (!app.bound) nodes_[domain.node].room -= cpus;
  }

  void tryToGive(App& app, Unit& unit) {
    Domain& domain = domains_[unit.domain];
    if (app.unplaced == 0 || unit.owner != kNone || available(app, domain) == 0) return;
    claim(app, domain, 1);
    give(app, unit);
  }

  void keepHeld(App& app) {
    // One that shrinks keeps what it has marked first, and then its complete physical cores.
    for (int held = app.firstHeld; held != kNone; held = units_[held].nextHeld) {
      if (units_[held].kept) tryToGive(app, units_[held]);
    }
    const auto wasOwn = [&](const Unit& unit) { return unit.before == indexOf(app); };
    for (const bool onlyComplete : {true, false}) {
      for (int held = app.firstHeld; held != kNone && app.unplaced > 0;) {
        const Core& core = cores_[units_[held].core];
        const auto siblings = unitsOf(core);
        if (!onlyComplete ||
            (core.pool != kNone && std::all_of(siblings.begin(), siblings.end(), wasOwn))) {
          tryToGive(app, units_[held]);
        }
        held = units_[held].nextHeld;
      }
    }
  }

  void completeCores(App& app) {
    for (int held = app.firstHeld; held != kNone && app.unplaced > 0;) {
      if (units_[held].owner == indexOf(app)) {
        for (Unit& sibling : unitsOf(cores_[units_[held].core])) tryToGive(app, sibling);
      }
      held = units_[held].nextHeld;
    }
  }

  void shareOutDomains(App& app) {
    while (app.unplaced > 0) {
      const auto merit = [&](const Domain& domain) {
        const int cpus = available(app, domain);
        const Domain* home = app.home == kNone ? nullptr : &domains_[app.home];
        return std::tuple(cpus > 0, &domain == home, home && domain.package == home->package, cpus);
      };
      const auto best = std::max_element(domains_.begin(), domains_.end(),
                                         [&](auto& a, auto& b) { return merit(a) < merit(b); });
      const Share share{indexOf(app), static_cast<int>(best - domains_.begin()),
                        std::min(app.unplaced, available(app, *best))};
      WEFT_CHECK(share.count > 0, "more CPUs were counted than can be placed");
      claim(app, *best, share.count);
      if (app.home == kNone) app.home = share.domain;
      shares_.push_back(share);
    }
  }

  // The domain's next physical core that is grantable in full and wholly free, or null.
  Core* nextWholeCore(Domain& domain) {
    for (; domain.wholeCursor < domain.endCore; ++domain.wholeCursor) {
      Core& core = cores_[domain.wholeCursor];
      if (core.pool != kNone && core.free == core.size) return &core;
    }
    return nullptr;
  }

  void fill(Share& share, const Core& core) {
    for (Unit& unit : unitsOf(core)) {
      if (share.count == 0 || unit.owner != kNone) continue;
      give(apps_[share.app], unit);
      --share.count;
    }
  }

  void placeSharing() {
    shares_.clear();
    for (App& app : apps_) keepHeld(app);
    for (App& app : apps_) completeCores(app);
    for (App& app : apps_) shareOutDomains(app);

    // Whole cores go to those who can fill them before any is split.
    for (Share& share : shares_) {
      for (Core* core = nullptr;
           (core = nextWholeCore(domains_[share.domain])) && core->size <= share.count;) {
        fill(share, *core);
      }
    }
    for (Share& share : shares_) {
      Domain& domain = domains_[share.domain];
      while (share.count > 0) {
        while (cores_[domain.anyCursor].free == 0) ++domain.anyCursor;
        const Core* whole = nextWholeCore(domain);
        fill(share, whole != nullptr ? *whole : cores_[domain.anyCursor]);
      }
    }
  }

  int idLimit_ = 0;
  Topology grantable_;
  std::vector<Unit> units_;
  std::vector<Core> cores_;
  std::vector<Domain> domains_;
  std::vector<Node> nodes_;
  std::vector<Pool> pools_;

  // Scratch, kept so that an allocation does not touch the heap.
  Allocation previous_;
  int free_ = 0;
  bool roomFreed_ = false;
  std::vector<App> apps_;
  std::vector<App*> turns_;
  std::vector<int> accounts_, quotas_, oldQuota_, candidates_;
  std::vector<Share> shares_;
};

Allocator::Allocator(const Topology& topology, const CpuList& grantable)
    : solver_(std::make_unique<Solver>(topology, grantable)) {}
Allocator::Allocator(Allocator&&) noexcept = default;
Allocator& Allocator::operator=(Allocator&&) noexcept = default;
Allocator::~Allocator() = default;

void Allocator::allocate(std::span<const Demand> demands, Allocation& allocation) {
  solver_->allocate(demands, allocation);
}

}  // namespace weft::arbiter
