#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "cores/core_observer.h"
#include "os/kernel_wait.h"
#include "sched/core_meter.h"
#include "thread/thread_record.h"

namespace weft::detail {

// One entry of a TraceBuffer. It has no initialisers, so that a buffer takes memory only as it is
// used.
struct alignas(kCacheLine) TraceEvent {
  enum class Kind : std::uint8_t {
    kGrant,
    kLentGrant,
    kRun,
    // The running thread has taken a new name.
    kRename,
    // Of the run, or else of the grant.
    kEnd,
  };

  // Nanoseconds on Clock.
  std::int64_t time;
  Kind kind;
  // For a grant.
  int cpu;
  // These three are for kRun and kRename.
  std::uint32_t serial;
  std::uint64_t generation;
  ThreadName name;
};
static_assert(sizeof(TraceEvent) == kCacheLine);

// The events of one core, on their way from its kernel thread to the Tracer, which owns the
// buffer. The core never waits:
// when the buffer is full it drops whole runs and grants, so that each beginning still has its end.
class TraceBuffer final : public CoreObserver {
 public:
  // 2 MiB.
  static constexpr std::uint64_t kCapacity = 32768;

  // ---- For the core's kernel thread ----

  bool isOpen() const override { return open_.load(std::memory_order_relaxed); }

  void beginGrant(int cpu, bool lent) override {
    inGrant_ = admit(kRoomForGrant);
    if (!inGrant_) return;
    stamp(lent ? TraceEvent::Kind::kLentGrant : TraceEvent::Kind::kGrant).cpu = cpu;
    publish();
  }
  void endGrant() override { end(inGrant_); }

  void beginRun(const Thread& thread) override {
    inRun_ = admit(kRoomForRun);
    if (inRun_) describe(TraceEvent::Kind::kRun, thread);
  }
  void rename(const Thread& thread) override {
    if (inRun_ && admit(kRoomForRun)) describe(TraceEvent::Kind::kRename, thread);
  }
  void endRun() override { end(inRun_); }

  // ---- For the Tracer ----

  // Calls `visit` with each event that there is at present, oldest first.
  template <typename Visit>
  void drain(Visit visit) {
    const std::uint64_t written = written_.load(std::memory_order_acquire);
    for (std::uint64_t index = read_.load(std::memory_order_relaxed); index < written; ++index) {
      visit(events_[index % kCapacity]);
    }
    read_.store(written, std::memory_order_release);
  }

  // The runs, grants and changes of name that there was no room for.
  std::int64_t dropped() const { return dropped_.read(); }

  // Has the core stop tracing at its next turn.
  void close() { open_.store(false, std::memory_order_relaxed); }

 private:
  // Free entries that it takes to begin each. Both leave room for the ends, and runs leave some for
  // grants, which are few and matter more.
  static constexpr std::uint64_t kRoomForGrant = 2;
  static constexpr std::uint64_t kRoomForRun = 64;

  bool admit(std::uint64_t room) {
    const std::uint64_t used =
        written_.load(std::memory_order_relaxed) - read_.load(std::memory_order_acquire);
    if (used + room <= kCapacity) return true;
    dropped_.add();
    return false;
  }

  TraceEvent& stamp(TraceEvent::Kind kind) {
    TraceEvent& event = events_[written_.load(std::memory_order_relaxed) % kCapacity];
    event.time = Clock::now().time_since_epoch().count();
    event.kind = kind;
    return event;
  }

  void publish() {
    written_.store(written_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  void describe(TraceEvent::Kind kind, const Thread& thread) {
    TraceEvent& event = stamp(kind);
    event.serial = thread.serial;
    event.generation = generationOf(thread.word.load(std::memory_order_relaxed));
    event.name = nameOf(thread);
    publish();
  }

  void end(bool& hasBegun) {
    if (!std::exchange(hasBegun, false)) return;
    stamp(TraceEvent::Kind::kEnd);
    publish();
  }

  const std::unique_ptr<TraceEvent[]> events_ =
      std::make_unique_for_overwrite<TraceEvent[]>(kCapacity);
  // Events so far. The core releases each one here, and the Tracer releases its entry in `read_`.
  std::atomic<std::uint64_t> written_{0};
  bool inGrant_ = false;
  bool inRun_ = false;
  Counter dropped_;

  // The Tracer writes these, a few hundred times a second.
  alignas(kCacheLinePair) std::atomic<std::uint64_t> read_{0};
  std::atomic<bool> open_{true};
};

}  // namespace weft::detail
