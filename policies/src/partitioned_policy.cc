// Section 6.3.3 of Qin's dissertation: an estimator for each pool, and cores moved between them.

#include <algorithm>
#include <atomic>
#include <deque>
#include <stdexcept>

#include "metered_cores.h"
#include "weft/policies.h"

namespace weft {
namespace {

constexpr int kHighestNode = 1023;

// One pool's cores and its estimate. The policy owns it. getCores() reads `cores` and sets
// `usesSharedCore` from any thread; all else happens in the policy's other calls, one at a time.
struct Partition {
  Partition(CoreControl& control, int numaNode) : node(numaNode), cores(control) {}

  // The NUMA node that it is tied to, or -1.
  const int node;
  policies::MeteredCores cores;
  CoreEstimator estimator;
  // The estimator's last answer.
  int wanted = 0;
  // Threads of its class have been on the shared core since the last tick.
  alignas(128) std::atomic<bool> usesSharedCore{false};
};

// Gives each thread class a pool of cores of its own, and asks for the sum of what the pools want.
// The runtime owns and calls it, as any CorePolicy.
class PartitionedPolicy final : public CorePolicy {
 public:
  explicit PartitionedPolicy(const std::vector<Pool>& pools) : pools_(pools) {}

  void start(CoreControl& control) override {
    control_ = &control;
    partitions_.clear();
    for (const Pool& pool : pools_) partitions_.emplace_back(control, pool.numaNode);
    spare_.clear();
    onSharedCore_.assign(pools_.size(), false);
    lastShared_ = {};
  }

  const CoreList& getCores(ThreadClass threadClass) override {
    Partition& partition = partitions_[threadClass < std::ssize(partitions_) ? threadClass : 0];
    // The runtime calls this for each thread that it puts or leaves on the shared core. So a call
    // that finds the list empty shows that this pool has a thread there.
    if (partition.cores.size() == 0 && !partition.usesSharedCore.load(std::memory_order_relaxed)) {
      partition.usesSharedCore.store(true, std::memory_order_relaxed);
    }
    return partition.cores.list();
  }

  void coreAvailable(CoreId core) override {
    spare_.push_back(core);
    rebalance();
    // If no pool accepts the core, let it sleep. A core that a pool has taken never becomes spare
    // again, so no other place needs to do this.
    if (std::ranges::count(spare_, core) != 0) control_->idleCore(core);
  }

  void coreUnavailable(CoreId core) override {
    std::erase(spare_, core);
    for (Partition& partition : partitions_) partition.cores.remove(core);
    rebalance();
  }

  void tick() override {
    const Statistics now = control_->statistics(kSharedCore);
    const Statistics shared = now - std::exchange(lastShared_, now);
    if (shared.totalTime.count() <= 0) return;
    estimate(shared);
    rebalance();

    int total = 0;
    std::vector<int> byNode;
    for (const Partition& partition : partitions_) {
      total += partition.wanted;
      if (partition.node < 0) continue;
      byNode.resize(std::max<std::size_t>(byNode.size(), partition.node + 1));
      byNode[partition.node] += partition.wanted;
    }
    control_->setRequestedCores(total, byNode);
  }

 private:
  // Updates what each pool wants. The shared core's work is not measured by class, so each pool
  // that had threads there is charged with all of it. A pool that gets a core in error soon gives
  // it back.
  void estimate(const Statistics& shared) {
    const bool anySeen = std::ranges::any_of(
        partitions_, [](const Partition& partition) { return partition.usesSharedCore.load(); });
    // The runtime does not call getCores() while one thread keeps the shared core to itself. So if
    // there was no call since the last tick, assume that the same pools are still there.
    if (anySeen) {
      onSharedCore_.clear();
      for (Partition& partition : partitions_) {
        onSharedCore_.push_back(partition.usesSharedCore.exchange(false));
      }
    }
    for (std::size_t index = 0; index < partitions_.size(); ++index) {
      Partition& partition = partitions_[index];
      partition.wanted = partition.estimator.update(policies::loadOf(
          partition.cores.size(), partition.cores.take(), shared, onSharedCore_[index] ? 1 : 0));
    }
  }

  bool accepts(const Partition& partition, CoreId core) {
    if (partition.node < 0) return true;
    const int node = control_->location(core).numaNode;
    return node < 0 || node == partition.node;
  }

  // The pools with the fewest cores first. Among equals, those that are tied to a node come first,
  // because they have less choice.
  std::vector<Partition*> bySize() {
    std::vector<Partition*> order;
    order.reserve(partitions_.size());
    for (Partition& partition : partitions_) order.push_back(&partition);
    std::ranges::stable_sort(order, {}, [](const Partition* partition) {
      return std::pair(partition->cores.size(), partition->node < 0);
    });
    return order;
  }

  bool takeSpare(Partition& taker) {
    const auto core = std::ranges::find_if(spare_, [&](CoreId id) { return accepts(taker, id); });
    if (core == spare_.end()) return false;
    control_->enableCreationsOnCore(*core);
    taker.cores.add(*core);
    spare_.erase(core);
    return true;
  }

  bool move(Partition& giver, Partition& taker) {
    for (std::size_t index = 0; index < giver.cores.list().size(); ++index) {
      const CoreId core = giver.cores.list()[index];
      if (!accepts(taker, core)) continue;
      giver.cores.remove(core);
      control_->migrateThreadsFromCore(core);
      taker.cores.add(core);
      return true;
    }
    return false;
  }

  // Gets one more core for `taker`, and returns false if it cannot. It tries a spare core, then one
  // that another pool does not want, and then one from a pool that has at least two more.
  bool supply(Partition& taker, const std::vector<Partition*>& order) {
    if (takeSpare(taker)) return true;
    for (Partition* giver : order) {
      if (giver->cores.size() > giver->wanted && move(*giver, taker)) return true;
    }
    for (auto giver = order.rbegin(); giver != order.rend(); ++giver) {
      // If a spare core is on the wrong node for the taker, a pool that is not tied can take that
      // one in exchange for one of its own.
      const bool canSwap = (*giver)->node < 0 && taker.node >= 0 && !spare_.empty();
      if (((*giver)->cores.size() > taker.cores.size() + 1 || canSwap) && move(**giver, taker)) {
        return !canSwap || takeSpare(**giver);
      }
    }
    return false;
  }

  void rebalance() {
    for (bool moved = true; moved;) {
      const auto order = bySize();
      moved = std::ranges::any_of(order, [&](Partition* taker) {
        return taker->cores.size() < taker->wanted && supply(*taker, order);
      });
    }
    // Hand out the cores that no pool wants, too. Config::minCores can cause those.
    for (bool moved = !spare_.empty(); moved;) {
      moved = std::ranges::any_of(bySize(), [&](Partition* taker) { return takeSpare(*taker); });
    }
  }

  const std::vector<Pool> pools_;
  CoreControl* control_ = nullptr;
  std::deque<Partition> partitions_;
  // Cores that are on no pool's node.
  std::vector<CoreId> spare_;
  Statistics lastShared_;
  // For each pool, whether it is charged with the shared core's work.
  std::vector<bool> onSharedCore_;
};

}  // namespace

std::shared_ptr<CorePolicy> makePartitionedPolicy(const std::vector<Pool>& pools) {
  if (pools.empty() || std::ssize(pools) > kPolicyClasses) {
    throw std::invalid_argument("a partitioned policy needs 1 to 62 pools");
  }
  for (const Pool& pool : pools) {
    if (pool.numaNode < -1 || pool.numaNode > kHighestNode) {
      throw std::invalid_argument("a pool's NUMA node must be from 0 to 1023, or -1 for any");
    }
  }
  return std::make_shared<PartitionedPolicy>(pools);
}

}  // namespace weft
