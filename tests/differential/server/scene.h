// A *scene* is a short story of calls that workers make in their turns. The director runs it, and
// it leaves the process as it found it. What it notes may depend on the seed, but never on timing.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "record.h"
#include "worker.h"

namespace weft::differential {

// The workers and the random choices of one scene. Only the director calls it.
struct Stage {
  // Two different workers, of which either may be the main thread.
  Worker& first;
  Worker& second;
  // All lasting workers, with the main thread's at the front.
  const std::vector<Worker*>& all;
  std::mt19937 random;
  // Whether the host library has been told to hold writes.
  bool expectsHolding = false;

  // A number from 0 to `count` - 1.
  unsigned choose(std::size_t count) { return static_cast<unsigned>(random() % count); }

  void onEveryWorker(const Worker::Turn& turn) const {
    for (Worker* worker : all) worker->run(turn);
  }

  // The end of an earlier scene's child may have left a SIGCHLD for a worker that has yet to run.
  void takeStaleSignals() const {
    onEveryWorker([] {});
  }

  // The first worker makes a call that cannot return before the second has made its own.
  void blockAndRelease(const Worker::Turn& block, const Worker::Turn& release) const {
    first.start(block);
    second.run(release);
    first.finish();
  }
};

// A scene, and the name by which the record and the command line know it.
struct Scene {
  std::string name;
  std::function<void(Stage&)> play;
};
using Scenes = std::vector<Scene>;

void addTimeouts(Scenes& scenes);
void addBlockingIo(Scenes& scenes);
void addSynchronization(Scenes& scenes);
void addPrograms(Scenes& scenes);
void addCredentials(Scenes& scenes);
void addSignalDelivery(Scenes& scenes);
void addSignalMasks(Scenes& scenes);
void addOwnSignals(Scenes& scenes);
void addThreadLives(Scenes& scenes);
void addThreadState(Scenes& scenes);

// These are about held writes, and are played only if they are asked for.
void addHeldOrder(Scenes& scenes);
void addHeldThreads(Scenes& scenes);
void addHeldFailures(Scenes& scenes);

// These end the process, or change it for good. A run has at most one, at its end.
void addEndings(Scenes& scenes);
void addHeldEndings(Scenes& scenes);

}  // namespace weft::differential
