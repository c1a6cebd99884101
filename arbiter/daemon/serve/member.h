#pragma once

#include <memory>
#include <string>

#include "arbiter/server_link.h"
#include "daemon/os/run_delay.h"
#include "daemon/serve/application.h"
#include "daemon/serve/link.h"

namespace weft::arbiter {

class Group;

// All that the arbiter knows of one process, from its first note, link or hello until it ends. The
// Roster owns it, and only the main thread uses it.
struct Member {
  // It has neither a link nor a runtime, so at most a note speaks for it.
  bool isIdle() const { return !link && app == nullptr; }

  // Brings isThrottled up to date, and acts on a change. It reads several files.
  void checkQuota();

  // Its line of the status. `usersCores` and `machinesCores` are as in Circumstances.
  AppStatus status(int usersCores, int machinesCores, TimePoint now);

  Process process;
  // Rises with the order of arrival. It is also the group's number for a process that is in none.
  std::uint64_t number = 0;
  // Whose limits it counts against.
  Account payer = 0;
  // Of whoever made its last connection. They give its rights. The allocation never changes.
  Credentials credentials;
  // The user that it ran as when it last spoke.
  uid_t user = 0;
  // These two are from its arrival.
  pid_t parent = 0;
  std::string unit;
  // It is of an allocation, and its cgroup or one above has a CPU quota. It then gets no cores: the
  // quota would stall a core that polls, and a real-time thread would escape it.
  bool isThrottled = false;

  // Null unless it runs under `weft run`.
  Group* group = nullptr;
  // Its last report, or what its note said. The reason is printable.
  ServerReport report;
  std::unique_ptr<Link> link;
  bool hasHadLink = false;
  // Its part of the group's minimum.
  int minCores = 0;

  // Null while no runtime of the process is registered. The tally is then that of the last one.
  Application* app = nullptr;
  Broker::Tally tally;

  RunDelay runDelay;
  // When the run delay and the name were last read.
  TimePoint readAt;
};

}  // namespace weft::arbiter
