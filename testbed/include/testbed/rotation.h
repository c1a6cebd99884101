#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "testbed/testbed.h"

namespace weft::testbed {

// One way to run a server and a batch job side by side.
struct Setup {
  std::string_view name;
  Server server = Server::kStock;
  Batch batch = Batch::kNone;

  bool operator==(const Setup&) const = default;
};

// Several set-ups that stay alive together and take turns on the machine.
//
// A shared host's speed drifts within seconds, and so does whatever else runs on the machine, so a
// fair comparison measures its set-ups close together in time. Starting each one afresh takes too
// long for that. Here a set-up that waits for its turn has an idle server and a stopped batch job.
// Set-ups with the same kind of server share one server.
//
// An experiment or the demo owns it, and calls it from one thread. That thread must have its
// ordinary priority and affinity in the constructor and in startJobs(), since processes inherit
// them.
class Rotation {
 public:
  // Starts the servers, each with `options` but for the server and the batch job named there.
  Rotation(std::vector<Setup> setups, Testbed::Options options);

  // Gives each set-up that has a batch job a new, stopped one of this kind.
  void startJobs(Job job);

  // Ends the turn in progress and begins that of set-up `index`, whose job then runs. Returns once
  // no other server holds a core. This set-up's server may hold one from the turn before.
  Testbed& enter(std::size_t index);
  // The same, but this set-up's server holds no core either.
  Testbed& enterFromIdle(std::size_t index);
  // Ends the turn in progress, and returns once no job runs and no server holds a core.
  void rest();

  Placement observerPlacement() const { return testbeds_.begin()->second.observerPlacement(); }

  // What the job of the turn in progress has produced so far; kNoValue if there is none.
  double batchProducts() const;

 private:
  // Stops the job that runs, and continues `job`, which may be null.
  void switchJob(BatchJob* job);
  // Waits for the server of the last turn to give up its cores, unless it is `next`.
  void switchServer(Testbed* next);

  const std::vector<Setup> setups_;
  std::map<Server, Testbed> testbeds_;
  // One for each set-up, or null. They end before the testbeds, whose cgroups they are in.
  std::vector<std::unique_ptr<BatchJob>> jobs_;
  Testbed* activeServer_ = nullptr;
  BatchJob* activeJob_ = nullptr;
};

}  // namespace weft::testbed
