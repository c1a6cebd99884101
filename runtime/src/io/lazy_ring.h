#pragma once

#include <atomic>
#include <memory>

#include "io/event_ring.h"

namespace weft::detail {

// Owns the EventRing of one core, which gets it when one of its threads first waits for a
// descriptor. Any thread may read this; only the core's kernel thread may set it, and only once.
class LazyRing {
 public:
  explicit LazyRing(bool isAllowed) : maySet_(isAllowed) {}
  ~LazyRing() { delete get(); }

  bool maySet() const { return maySet_; }
  // Null stands for a refusal, after which the core does without.
  void set(std::unique_ptr<EventRing> ring) {
    maySet_ = false;
    ring_.store(ring.release(), std::memory_order_release);
  }

  EventRing* get() const { return ring_.load(std::memory_order_acquire); }
  EventRing* operator->() const { return get(); }
  explicit operator bool() const { return get() != nullptr; }
  bool hasEvents() const { return *this && get()->hasEvents(); }

 private:
  std::atomic<EventRing*> ring_{nullptr};
  bool maySet_;
};

}  // namespace weft::detail
