// One core of the simulation: its slots, the order in which it runs them, and its meter.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "estimator/scenario.h"

namespace weft::bench {

// A model of one of the runtime's cores. The simulation owns one for each CPU, and calls them from
// its only thread.
class SimulatedCore {
 public:
  static constexpr int kSlots = 56;

  struct Reading {
    Seconds busy{};
    // Busy time multiplied by the threads that were taking turns.
    Seconds weighted{};
  };

  // The one that runs included.
  int threads() const { return threads_; }
  bool isFull() const { return threads_ == kSlots; }
  bool isRunning() const { return running_; }

  // Takes the lowest free slot. The core must not be full.
  void add(const Request& request);
  // Empties a core that is between turns.
  std::vector<Request> evict();

  // Runs the next thread in slot order, of which there must be one. Returns when it will end.
  Seconds beginTurn(Seconds now);
  Request endTurn(Seconds now);

  // What the runtime would have measured since the last call, which was `interval` ago.
  Reading read(Seconds now, Seconds interval);

 private:
  void endPass();
  void publishPasses(Seconds now);

  std::array<Request, kSlots> slots_;
  std::uint64_t taken_ = 0;
  int threads_ = 0;
  // The slot that runs, or ran last.
  int slot_ = 0;
  bool running_ = false;
  Seconds turnStart_{};

  int turnsInPass_ = 0;
  // Of the passes that have ended since `publishedAt_`.
  int turns_ = 0;
  int squaredTurns_ = 0;
  Seconds publishedAt_{};
  bool publishedSinceRead_ = false;
  Seconds readAt_{};
  Seconds busy_{};
  Seconds queued_{};
};

}  // namespace weft::bench
