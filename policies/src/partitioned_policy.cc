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

struct Partition {
  Partition(CoreControl& control, int numaNode) : node(numaNode), cores(control) {}

  const int node;
  policies::MeteredCores cores;
  CoreEstimator estimator;
  int wanted = 0;
  // Threads of its class have been on the shared core since the last tick.
  alignas(128) std::atomic<bool> usesSharedCore{false};
};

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
    // The runtime asks for each thread that it puts, or leaves, on the shared core.
    if (partition.cores.size() == 0 && !partition.usesSharedCore.load(std::memory_order_relaxed)) {
      partition.usesSharedCore.store(true, std::memory_order_relaxed);
    }
    return partition.cores.list();
  }

  void coreAvailable(CoreId core) override {
    spare_.push_back(core);
    rebalance();
    // This is the only way for a core to become spare.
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
  // The shared core's work is not counted by class, so each pool that was there answers for all of
  // it. One that does not need the core that it gets soon gives it back.
  void estimate(const Statistics& shared) {
    const bool anySeen = std::ranges::any_of(
        partitions_, [](const Partition& partition) { return partition.usesSharedCore.load(); });
    // One thread that keeps the shared core is not asked about again.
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

  // Smallest first, and among equals those that can use fewer cores.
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

  // Gets one more core for `taker`: a spare one, another's surplus, or the even share of it.
  bool supply(Partition& taker, const std::vector<Partition*>& order) {
    if (takeSpare(taker)) return true;
    for (Partition* giver : order) {
      if (giver->cores.size() > giver->wanted && move(*giver, taker)) return true;
    }
    for (auto giver = order.rbegin(); giver != order.rend(); ++giver) {
      // A pool that is not tied can use the spare core that the taker cannot.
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
    // Cores beyond what is wanted, as under Config::minCores, may as well serve.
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
