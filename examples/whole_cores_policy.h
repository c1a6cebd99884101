// A core policy written from the public headers alone. It runs threads on one hyperthread of each
// physical core and idles the sibling, trading throughput for the speed of a single thread.
#pragma once

#include <weft/core_policy.h>

#include <map>
#include <optional>
#include <set>

// Asks for a fixed number of hyperthreads. The runtime owns it, through Config::policy. Any thread
// may call getCores() at any time; the other calls come one at a time, so they need no lock.
class WholeCoresPolicy final : public weft::CorePolicy {
 public:
  explicit WholeCoresPolicy(int hyperthreads) : hyperthreads_(hyperthreads) {}

  void start(weft::CoreControl& control) override {
    control_ = &control;
    working_.emplace(control.maxCores());
    physicalCoreOf_.clear();
    control.setRequestedCores(hyperthreads_);
  }

  const weft::CoreList& getCores(weft::ThreadClass) override { return *working_; }

  void coreAvailable(weft::CoreId core) override {
    const int physicalCore = control_->location(core).physicalCore;
    // If the physical core is unknown, make up a number that no other core has.
    physicalCoreOf_[core] = physicalCore >= 0 ? physicalCore : -core;
    chooseCores();
  }

  void coreUnavailable(weft::CoreId core) override {
    physicalCoreOf_.erase(core);
    working_->remove(core);
    chooseCores();
  }

 private:
  // Puts the first core of each physical core to work, and idles the others.
  void chooseCores() {
    std::set<int> inUse;
    for (const auto& [core, physicalCore] : physicalCoreOf_) {
      if (inUse.insert(physicalCore).second) {
        control_->enableCreationsOnCore(core);
        working_->add(core);
      } else {
        working_->remove(core);
        control_->idleCore(core);
      }
    }
  }

  const int hyperthreads_;
  weft::CoreControl* control_ = nullptr;
  std::optional<weft::CoreList> working_;
  std::map<weft::CoreId, int> physicalCoreOf_;
};
