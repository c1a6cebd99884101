// The allocator's first phase: turns by priority, within limits and constraints.
#include <algorithm>
#include <tuple>
#include <utility>

#include "daemon/decide/allocation/worksheet.h"

namespace weft::arbiter::allocation {
namespace {

// Works out how many CPUs each application gets, and writes that to the worksheet. One allocation
// has it as a temporary, on the thread that called the Allocator.
class Counting {
 public:
  explicit Counting(Worksheet& sheet) : sheet_(sheet) {}

  void run() {
    // Moving to another node, or shedding a core, leaves room for those that passed their turn.
    do {
      roomFreed_ = false;
      for (int priority = 0; priority < kPriorities; ++priority) countPriority(priority);
    } while (roomFreed_);
  }

 private:
  void countPriority(int priority) {
    lineUp(priority);
    while (!sheet_.turns.empty()) {
      std::size_t kept = 0;
      for (App* last : sheet_.turns) {
        if (App* next = takeTurn(last, priority)) sheet_.turns[kept++] = next;
      }
      sheet_.turns.resize(kept);
    }
  }

  // Makes a ring of each party's members that want CPUs at this priority.
  void lineUp(int priority) {
    sheet_.turns.clear();
    for (App& app : sheet_.apps) {
      if (app.unmet[priority] == 0) continue;
      if (sheet_.turns.empty()) sheet_.turnOfParty.assign(sheet_.apps.size(), kNone);
      int& turn = sheet_.turnOfParty[app.party];
      if (turn == kNone) {
        turn = sizeOf(sheet_.turns);
        sheet_.turns.push_back(app.nextInParty = &app);
      } else {
        App*& last = sheet_.turns[turn];
        app.nextInParty = std::exchange(last->nextInParty, &app);
        last = &app;
      }
    }
  }

  // Gives one CPU to the first member after `last` that can take it. Members that cannot, or that
  // want no more, leave the ring. Returns the `last` of the next turn, or null if the ring is
  // empty.
  App* takeTurn(App* last, int priority) {
    for (;;) {
      App& app = *last->nextInParty;
      const bool served = makeRoomForOneMore(app);
      if (served) {
        if (++app.count == app.wanted) shedSpareCores(app);
        if (--app.unmet[priority] > 0) return &app;
      }
      if (&app == last) return nullptr;
      last->nextInParty = app.nextInParty;
      if (served) return last;
    }
  }

  bool makeRoomForOneMore(App& app) {
    if (app.footprint > app.count) return true;
    if (!affords(app, 1)) return false;
    if (app.node == kNone && (app.bound || app.solitary)) {
      const auto emptiest = std::max_element(sheet_.nodes.begin(), sheet_.nodes.end(),
                                             [](auto& a, auto& b) { return a.unheld < b.unheld; });
      app.node = static_cast<int>(emptiest - sheet_.nodes.begin());
      emptiest->unheld -= app.wanted;
    }
    return grow(app) || (app.bound && moveAndGrow(app));
  }

  // Among cores of unequal size, a large one that came last can make a small one needless.
  void shedSpareCores(App& app) {
    for (int pool = 0; app.footprint > app.count && pool < sizeOf(sheet_.pools); ++pool) {
      while (sheet_.quotaOf(app)[pool] > 0 &&
             sheet_.pools[pool].coreSize <= app.footprint - app.count) {
        bookCores(app, pool, -1);
        roomFreed_ = true;
      }
    }
  }

  bool affords(const App& app, int cpus) const {
    return cpus <= sheet_.free && sheet_.accounts[app.account] + cpus <= app.accountLimit &&
           sheet_.groups[app.group] + cpus <= app.groupLimit;
  }

  // Books `cpus` (negative to undo) on `node`, or on no node in particular.
  void book(App& app, int node, int cpus) {
    app.footprint += cpus;
    sheet_.accounts[app.account] += cpus;
    sheet_.groups[app.group] += cpus;
    sheet_.free -= cpus;
    if (node != kNone) sheet_.nodes[node].room -= cpus;
  }

  void bookCores(App& app, int pool, int cores) {
    sheet_.quotaOf(app)[pool] += cores;
    sheet_.pools[pool].left -= cores;
    book(app, sheet_.pools[pool].node, cores * sheet_.pools[pool].coreSize);
  }

  bool grow(App& app) {
    if (app.solitary) {
      const int pool = choosePool(app);
      if (pool != kNone) bookCores(app, pool, 1);
      return pool != kNone;
    }
    if (!affords(app, 1) || (app.bound && sheet_.nodes[app.node].room == 0)) return false;
    book(app, app.bound ? app.node : kNone, 1);
    return true;
  }

  int choosePool(App& app) {
    const auto usable = [&](const Pool& pool) {
      return pool.left > 0 && pool.coreSize <= sheet_.nodes[pool.node].room &&
             affords(app, pool.coreSize) && (!app.bound || pool.node == app.node);
    };
    while (app.heldCursor != kNone) {
      const int core = sheet_.units[app.heldCursor].core;
      while (app.heldCursor != kNone && sheet_.units[app.heldCursor].core == core) {
        app.heldCursor = sheet_.units[app.heldCursor].nextHeld;
      }
      const int pool = sheet_.cores[core].pool;
      if (pool != kNone && usable(sheet_.pools[pool])) return pool;
    }
    const auto merit = [&](const Pool& pool) {
      const bool fillsIt = pool.coreSize <= app.wanted - app.footprint;
      return std::tuple(pool.unheld > 0, pool.node == app.node,
                        fillsIt ? pool.coreSize : -pool.coreSize);
    };
    Pool* best = nullptr;
    for (Pool& pool : sheet_.pools) {
      if (usable(pool) && (best == nullptr || merit(pool) > merit(*best))) best = &pool;
    }
    if (best == nullptr) return kNone;
    --best->unheld;
    return static_cast<int>(best - sheet_.pools.data());
  }

  void unbookAll(App& app) {
    if (!app.solitary) return book(app, app.node, -app.footprint);
    for (int pool = 0; pool < sizeOf(sheet_.pools); ++pool)
      bookCores(app, pool, -sheet_.quotaOf(app)[pool]);
  }

  // Rebinds an application whose node is full to the roomiest node that holds one CPU more.
  bool moveAndGrow(App& app) {
    sheet_.candidates.clear();
    for (int node = 0; node < sizeOf(sheet_.nodes); ++node) {
      if (node != app.node && sheet_.nodes[node].room > app.count)
        sheet_.candidates.push_back(node);
    }
    if (sheet_.candidates.empty()) return false;
    std::sort(sheet_.candidates.begin(), sheet_.candidates.end(), [&](int a, int b) {
      return std::pair(-sheet_.nodes[a].room, a) < std::pair(-sheet_.nodes[b].room, b);
    });

    const int oldNode = app.node;
    sheet_.oldQuota.assign(sheet_.quotaOf(app).begin(), sheet_.quotaOf(app).end());
    unbookAll(app);
    for (const int node : sheet_.candidates) {
      app.node = node;
      while (app.footprint <= app.count && grow(app)) continue;
      if (app.footprint > app.count) return roomFreed_ = true;
      unbookAll(app);
    }
    app.node = oldNode;
    if (!app.solitary) book(app, oldNode, app.count);
    for (int pool = 0; pool < sizeOf(sheet_.pools); ++pool)
      bookCores(app, pool, sheet_.oldQuota[pool]);
    return false;
  }

  Worksheet& sheet_;
  bool roomFreed_ = false;
};

}  // namespace

void count(Worksheet& sheet) { Counting(sheet).run(); }

}  // namespace weft::arbiter::allocation
