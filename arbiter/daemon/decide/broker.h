#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <vector>

#include "arbiter/control.h"
#include "daemon/decide/allocator.h"
#include "daemon/decide/clock.h"
#include "daemon/decide/cpu_math.h"
#include "daemon/decide/rights.h"

namespace weft::arbiter {

// Carries out the allocator's decisions over time. It asks holders to give their cores back, takes
// a core by force when its holder is late, and hands it to the next holder. It makes no system call
// and is told the time: it acts through Broker::Thread and the `setUnmanaged` callback. The service
// owns it, and only the main thread calls it.
class Broker {
 public:
  struct App;

  // A kernel thread that cores can be granted to, and what the broker can do to it. Its
  // application owns it.
  class Thread {
   public:
    virtual ~Thread() = default;
    // Does ahead of time the slow part of a grant of `cpu`, which moveToReserved() undoes. It stays
    // asleep.
    virtual void prepare(int cpu) = 0;
    // Wakes a prepared thread before its grant is published, to bring its CPU out of idle.
    virtual void wakeEarly() = 0;
    enum class Outcome { kGranted, kNotConfined, kRealTimeRefused };
    // Confines the thread to `cpu` and wakes it. A `lent` core is granted only with real-time
    // priority. After a failure the thread is asleep on the reserved CPUs.
    virtual Outcome grant(int cpu, bool lent) = 0;
    // Does the part of a grant that the thread need not wait for: it protects a dedicated core.
    virtual void completeGrant() = 0;
    // Says that the thread's lent core is about to be emptied, or has been lent again.
    virtual void setEmptied(bool emptied) = 0;
    // Takes away the protection that came with the grant.
    virtual void endGrant() = 0;
    virtual void askToRelease() = 0;
    // Moves the thread, which has gone to sleep, from its core to the reserved CPUs.
    virtual void moveToReserved() = 0;
    // Takes the thread off its core, to run on among the unmanaged ones.
    virtual void preempt() = 0;

   private:
    friend class Broker;
    App* app_ = nullptr;
    int cpu_ = -1;
  };

  // What has been counted for one application.
  struct Tally {
    std::uint64_t grants = 0;
    std::uint64_t forcedReleases = 0;
    // The time for which it held fewer cores than it asked for, up to the last settle().
    Duration timeShort{};
  };

  // The broker's record of one application. Its owner sets the public fields, and calls
  // demandsChanged() after any later change. The broker adds to the tally. `user` must not change.
  struct App {
    // Applications with the same one share its Rights::maxCores.
    Account user = 0;
    Rights rights;
    CoreRequest request;
    Tally tally;

   private:
    friend class Broker;
    std::vector<Thread*> waiting_;
    int holding_ = 0;
    int releasing_ = 0;
    // Its place in the order of arrival, and that of its user's first application.
    int index_ = 0;
    int account_ = 0;
    // As given to setGroup(), and the index of the group's first application.
    std::uint64_t group_ = 0;
    int groupLimit_ = std::numeric_limits<int>::max();
    int firstOfGroup_ = Demand::kAlone;
    // At the last settle(), it held fewer cores than it asked for.
    bool wasShort_ = false;
    // Once real-time priority has been refused, the application gets only dedicated cores.
    bool realTimeRefused_ = false;
    // The best priority at which it was served when it last asked for a core.
    std::optional<int> priority_;
  };

  struct Timeouts {
    // How long a thread has to give its core up.
    Duration release = std::chrono::milliseconds(10);
    // How long a freed core stays empty in case it is wanted again.
    Duration giveBack = std::chrono::milliseconds(5);
  };

  // `setUnmanaged` must begin to move all other work to the given CPUs, and may finish later.
  explicit Broker(std::function<void(const CpuList&)> setUnmanaged);

  // `reserved` is a part of `usable`, and not empty. Threads lose other CPUs at once.
  void setMachine(const Topology& topology, const CpuList& usable, const CpuList& reserved);
  void setTimeouts(const Timeouts& timeouts) { timeouts_ = timeouts; }

  // The broker points to an application until it is removed, which its threads must be first.
  void addApp(App& app);
  void removeApp(App& app);
  void demandsChanged() { stale_ = true; }
  // Applications with the same `group`, which is not 0, hold at most `maxCores` together, and share
  // one turn.
  void setGroup(App& app, std::uint64_t group, int maxCores);
  // From now on the application gets only dedicated cores, and those on loan are granted anew.
  void stopLending(App& app);

  // The thread, new or not, gives up any core and waits for one.
  void threadBlocked(App& app, Thread& thread, TimePoint now);
  void removeThread(Thread& thread, TimePoint now);

  // These two do nothing for a thread without a core, and their effect ends with the grant.
  void keepCore(Thread& thread, bool keep);
  // A lent core is emptied for as long as it is busy. Its holder stays protected.
  void setBusy(Thread& thread, bool busy);

  // Does all that is due. Call it after any of the above, and at the time that it returns.
  TimePoint settle(TimePoint now);

  // When a core that another application is waiting for was last asked back. In the distant past if
  // none is outstanding.
  TimePoint handOverBegan() const { return handOverBegan_; }

  const CpuList& unmanaged() const { return unmanaged_; }
  // True while any core is emptied or lent.
  bool managesAnyCore() const;
  // True while any core is emptied.
  bool emptiesAnyCore() const { return unmanaged_.size() < usable_.size(); }
  int grantableCores() const { return grantable_; }
  CpuList coresOf(const App& app) const;
  // Fills in the fields that the broker knows. The broker must have settled.
  AppStatus statusOf(const App& app, int coresBeyondRequest) const;
  std::uint64_t grants() const { return grants_; }
  std::uint64_t forcedReleases() const { return forcedReleases_; }
  // The time for which CPUs were neither held nor emptied, summed over them, up to the last
  // settle().
  Duration timeUnheld() const { return timeUnheld_; }

 private:
  // The state of one CPU.
  struct Core {
    Thread* holder = nullptr;
    // A thread that has been prepared for this core. Meanwhile it is not in its App::waiting_.
    Thread* nextHolder = nullptr;
    // The core has been emptied: it is not among the unmanaged CPUs.
    bool managed = false;
    // These two describe the present grant. A lent core is `managed` while it is busy.
    bool lent = false;
    bool kept = false;
    // If there is a holder, this is when it will be preempted. If there is none, it is when the
    // core becomes unmanaged again.
    TimePoint deadline = kNever;
    CpuList siblings;
  };

  void numberAccountOf(const App& app);
  void numberGroup(std::uint64_t group);
  void keepTime(TimePoint now);
  void detach(Thread& thread, TimePoint now);
  void vacate(Core& core, TimePoint now);
  void endGrants();
  void prefetchRecords() const;
  void reallocate();
  void reclaim(TimePoint now);
  void updateUnmanaged(TimePoint now);
  void publishUnmanaged();
  void handOut(TimePoint now);
  static bool lends(const App& app);
  static Thread& takeWaiting(App& app);
  void prepareNextHolders();
  void wakeNextHolderEarly(int cpu);
  bool mayRunOn(const App& app, const Core& core) const;
  bool mayHoldAnother(const App& app);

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
  // Indexed by App::account_. Each handOut() counts anew, and only if a limit calls for that.
  std::vector<int> heldByAccount_;
  // Something has changed since plan_ was made.
  bool stale_ = false;
  TimePoint handOverBegan_;

  // These threads are asleep but still on their cores. The broker wakes the next holders first.
  std::vector<Thread*> toMoveToReserved_;
  // Threads that have lost their cores, and whose Thread::endGrant() is still to be called.
  std::vector<Thread*> toEnd_;
  // Threads that have been granted cores, and whose Thread::completeGrant() is still to be called.
  std::vector<Thread*> toComplete_;
  // Threads that could not be put on a core. They wait again from retryAt_.
  std::vector<Thread*> failed_;
  TimePoint retryAt_ = kNever;

  std::uint64_t grants_ = 0;
  std::uint64_t forcedReleases_ = 0;

  // When the broker last settled, and how many CPUs were neither held nor emptied then.
  TimePoint settledAt_;
  int unheld_ = 0;
  Duration timeUnheld_{};
};

}  // namespace weft::arbiter
