// How a call of the public API finds the runtime, which the caller does not name. A *run* lasts
// from the construction of a Runtime to its destruction.
#pragma once

#include <atomic>

#include "sched/dispatcher.h"
#include "sched/placer.h"

namespace weft::detail {

// Keeps the present run, if there is one, from ending while this object exists. Any thread may
// have one, as a local variable. For a user thread it costs nothing.
class RunRef {
 public:
  RunRef()
      : dispatcher_(Dispatcher::current()),
        placer_(dispatcher_ != nullptr ? &dispatcher_->placer() : enter()) {}
  RunRef(const RunRef&) = delete;
  RunRef& operator=(const RunRef&) = delete;
  ~RunRef() {
    if (dispatcher_ == nullptr) leave();
  }

  // Dispatcher::current() at construction.
  Dispatcher* dispatcher() const { return dispatcher_; }
  // Null if there is no run.
  Placer* placer() const { return placer_; }

  // Throws std::logic_error if there is no run. It also throws if the run is ending and the caller
  // is a plain kernel thread, which may then no longer create threads.
  Placer& require() const { return dispatcher_ != nullptr ? *placer_ : requireOutside(); }

  // The Runtime calls this once all its parts work.
  static void publish(Placer& placer);
  // Waits until all threads have ended and all references have gone, and then ends the run.
  static void withdraw(Placer& placer);

 private:
  static Placer* enter() noexcept;
  static void leave() noexcept;
  Placer& requireOutside() const;

  Dispatcher* const dispatcher_;
  Placer* const placer_;
};

// Makes one part of the present run known to the API calls of the layer that defines `Part`. It has
// no instances.
template <typename Part>
class RunPart {
 public:
  // The Runtime calls this before RunRef::publish().
  static void set(Part& part) { current_.store(&part, std::memory_order_relaxed); }

  // The caller must be a user thread, or hold a RunRef that has found a run.
  static Part& get() { return *current_.load(std::memory_order_relaxed); }

 private:
  // RunRef::publish() releases it.
  static inline std::atomic<Part*> current_{nullptr};
};

}  // namespace weft::detail
