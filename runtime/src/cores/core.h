#pragma once

#include <atomic>

#include "cores/activity_gate.h"
#include "cores/core_observer.h"
#include "cores/idler.h"
#include "io/core_io.h"
#include "sched/dispatcher.h"
#include "sched/evictor.h"
#include "sched/takeover.h"
#include "weft/arbiter/core_source.h"

namespace weft::detail {

// One core as the runtime sees it: a kernel thread that alternates between running user threads
// and maintenance. This class decides which of the two is next. Its parts do the work:
//
//   Dispatcher  scans the slots and switches between threads;
//   Evictor     parks waiting threads and sends others to different cores;
//   CoreIo      polls for I/O;
//   Idler       decides whether to sleep when there is nothing to do, and sleeps.
//
// The Runtime owns one for each core that the process could be granted, and two that run on the
// unmanaged CPUs: the shared core and the background core. The CoreManager starts a kernel thread
// for each. Only that thread calls the Core, except where noted.
class Core final : private DispatcherOwner {
 public:
  // The parts of the run that every core uses.
  struct Neighbours {
    const CoreTable& cores;
    Placer& placer;
    ThreadPool& pool;
    Takeover& takeover;
    RunIo& io;
    ActivityGate& activity;
    const Computations& computations;
  };

  Core(CoreId id, const Neighbours& neighbours);

  // Any thread may call this.
  Dispatcher& dispatcher() { return dispatcher_; }

  // Call this before the core's kernel thread starts.
  void setObserver(CoreObserver& observer) { observer_ = &observer; }

  // Starts to accept threads.
  void open();
  // Runs threads until `source` wants the core back, or without a source until stop().
  void serve(const arbiter::CoreSource* source, Idling idling);
  // Stops accepting threads and sends those that it has elsewhere. It needs no slot or stack.
  void close();

  // Any thread may call this.
  void stop();

 private:
  bool isMaintenanceDue() override;
  void noteNewName(const Thread& thread) override;
  void interruptSleep() override { io_.interrupt(); }
  void noteReading(int fd) override { io_.noteAdoptedRead(fd); }
  void surrenderEvents() override { io_.surrenderEvents(); }

  int runFrom(int slot);
  int runObserved(Thread& thread);
  bool isObserved() const { return observer_ != nullptr && observer_->isOpen(); }

  bool maintain();
  void review();
  bool mustLeave() const;
  bool isCrowded();

  Placer& placer_;
  Takeover& takeover_;
  SlotlessThreads& slotless_;
  // Null for the shared and the background core.
  const arbiter::CoreSource* source_ = nullptr;
  // Null unless the runtime was started with a trace.
  CoreObserver* observer_ = nullptr;
  Time nextReview_;
  std::atomic<bool> stopped_{false};

  Dispatcher dispatcher_;
  Evictor evictor_;
  CoreIo io_;
  Idler idler_;
};

}  // namespace weft::detail
