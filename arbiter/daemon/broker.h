// Carries out the allocator's decisions over time: asks for cores back, takes them when the answer
// is late, and hands them on. It makes no system call, and is told the time.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <vector>

#include "arbiter/control.h"
#include "daemon/allocator.h"
#include "daemon/clock.h"
#include "daemon/cpu_math.h"

namespace weft::arbiter {

// What a user may ask for.
struct Rights {
  // A request for a better (lower) priority is served at this one.
  int bestPriority = 0;
  // Over all of the user's processes.
  int maxCores = std::numeric_limits<int>::max();

  bool operator==(const Rights&) const = default;
};

class Broker {
 public:
  struct App;

  // A kernel thread that cores can be granted to.
  class Thread {
   public:
    virtual ~Thread() = default;
    // Does ahead of time the slow part of a grant of `cpu`, which park() undoes. It stays asleep.
    virtual void prepare(int cpu) = 0;
    // Wakes a prepared thread with nothing to tell it, to bring its CPU out of idle.
    virtual void rouse() = 0;
    enum class Outcome { kGranted, kNotConfined, kNoPrecedence };
    // Confines the thread to `cpu`, gives it precedence there if `lent`, and wakes it. If that
    // fails, the thread is parked and asleep.
    virtual Outcome grant(int cpu, bool lent) = 0;
    // For a thread on a lent core. Only giving it can fail.
    virtual bool setPrecedence(bool given) = 0;
    virtual void askToRelease() = 0;
    // Takes the thread, which has gone to sleep, off its core.
    virtual void park() = 0;
    // Takes the thread off its core, to run on among the unmanaged ones.
    virtual void preempt() = 0;

   private:
    friend class Broker;
    App* app_ = nullptr;
    int cpu_ = -1;
  };

  // Its owner sets the first three fields, and calls demandsChanged() after any later change.
  struct App {
    uid_t user = 0;
    Rights rights;
    CoreRequest request;

   private:
    friend class Broker;
    std::vector<Thread*> waiting_;
    int holding_ = 0;
    int releasing_ = 0;
    int account_ = 0;
    // From then on its cores are dedicated.
    bool refusedPrecedence_ = false;
    // The best at which it was served when it last asked for any core.
    std::optional<int> priority_;
    std::uint64_t grants_ = 0;
    std::uint64_t forcedReleases_ = 0;
  };

  struct Timeouts {
    // How long a thread has to give its core up.
    Duration release = std::chrono::milliseconds(10);
    // How long a freed core stays empty in case it is wanted again.
    Duration giveBack = std::chrono::milliseconds(5);
  };

  // `setUnmanaged` must move all other work to the given CPUs before it returns.
  explicit Broker(std::function<void(const CpuList&)> setUnmanaged);

  // `reserved` is a part of `usable`, and not empty. Threads lose other CPUs at once.
  void setMachine(const Topology& topology, const CpuList& usable, const CpuList& reserved);
  void setTimeouts(const Timeouts& timeouts) { timeouts_ = timeouts; }

  // The broker points to an application until it is removed, which its threads must be first.
  void addApp(App& app);
  void removeApp(App& app);
  void demandsChanged() { stale_ = true; }

  // The thread, new or not, gives up any core and waits for one.
  void threadBlocked(App& app, Thread& thread, TimePoint now);
  void removeThread(Thread& thread, TimePoint now);

  // These two do nothing for a thread without a core, and their effect ends with the grant.
  void keepCore(Thread& thread, bool keep);
  // A lent core is emptied, and its thread has no precedence, for as long as it is busy.
  void setBusy(Thread& thread, bool busy);

  // Does all that is due. Call it after any of the above, and at the time that it returns.
  TimePoint settle(TimePoint now);

  // When a core that another application is waiting for was last asked back. In the distant past if
  // none is outstanding.
  TimePoint handOverBegan() const { return handOverBegan_; }

  const CpuList& unmanaged() const { return unmanaged_; }
  // Has emptied or lent it.
  bool managesAnyCore() const;
  int grantableCores() const { return grantable_; }
  CpuList coresOf(const App& app) const;
  // All but what only the process can tell. The broker must have settled.
  AppStatus statusOf(const App& app, int coresBeyondRequest) const;
  std::uint64_t grants() const { return grants_; }
  std::uint64_t forcedReleases() const { return forcedReleases_; }

 private:
  struct Core {
    Thread* holder = nullptr;
    // Prepared for this core, and meanwhile not among the waiting.
    Thread* heir = nullptr;
    // Out of the unmanaged set.
    bool managed = false;
    // Of the present grant. The holder of a lent core has precedence unless the core is managed.
    bool lent = false;
    bool kept = false;
    // With a holder, when it is preempted. Without, when the core rejoins the unmanaged set.
    TimePoint deadline = kNever;
    CpuList siblings;
  };

  void detach(Thread& thread, TimePoint now);
  void vacate(Core& core, TimePoint now);
  void reallocate();
  void reclaim(TimePoint now);
  void updateUnmanaged(TimePoint now);
  void publishUnmanaged();
  void handOut(TimePoint now);
  static bool lends(const App& app);
  static Thread& takeWaiting(App& app);
  void prepareHeirs();
  void rouseHeir(int cpu);
  bool mayRunOn(const App& app, const Core& core) const;

  std::function<void(const CpuList&)> setUnmanaged_;
  Timeouts timeouts_;
  std::optional<Allocator> allocator_;
  CpuList usable_;
  CpuList unmanaged_;
  int grantable_ = 0;
  std::vector<Core> cores_;  // Indexed by CPU number.

  std::vector<App*> apps_;  // In order of arrival, which is the order of demands_ and plan_.
  std::vector<Demand> demands_;
  Allocation plan_;
  bool stale_ = false;
  TimePoint handOverBegan_;

  // Asleep, but not yet off their cores: that can wait until their successors have been woken.
  std::vector<Thread*> toPark_;
  // Threads that could not be put on a core. They wait again from retryAt_.
  std::vector<Thread*> failed_;
  TimePoint retryAt_ = kNever;

  std::uint64_t grants_ = 0;
  std::uint64_t forcedReleases_ = 0;
};

}  // namespace weft::arbiter
