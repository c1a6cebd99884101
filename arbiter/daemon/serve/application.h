#pragma once

#include <map>
#include <memory>

#include "arbiter/control.h"
#include "daemon/decide/broker.h"
#include "daemon/isolate/isolation.h"
#include "daemon/isolate/real_time_grants.h"
#include "daemon/os/process.h"
#include "daemon/serve/grant_page.h"
#include "daemon/serve/load_page.h"
#include "protocol/messages.h"

namespace weft::arbiter {

// A registered process: its shared pages, its cpusets and its place with the broker.
class Application {
 public:
  // Moves the process to its own cpusets. Throws std::runtime_error.
  Application(Process process, const std::string& origin, uid_t user, const Rights& rights,
              Broker& broker, Isolation& isolation, RealTimeGrants& realTime);
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  // Hands its cores on, then sends what is left of the process back where it came from.
  ~Application();

  const Process& process() const { return process_; }
  // Answers its hello, once.
  void welcome(int connection);

  void setRights(const Rights& rights);

  // Throws std::runtime_error if the client has broken the rules or cannot be served.
  void handle(const Message& message, TimePoint now);

  // Moves out of the threads' cpusets the tasks that were born there: of those that have given up
  // a core since the last call.
  void sweepReleased();
  // The same for those that hold a core, and checks that they are still on it, and how busy
  // they keep a lent one.
  void audit(Findings& findings);

  AppStatus status(TimePoint now);

 private:
  class Thread;

  void removeThread(std::uint32_t entry, TimePoint now);

  Process process_;
  Broker& broker_;
  Isolation& isolation_;
  RealTimeGrants& realTime_;
  GrantPage grantPage_;
  LoadPage loadPage_;
  std::string group_;
  Broker::App account_;
  std::map<std::uint32_t, std::unique_ptr<Thread>> threads_;  // By entry.
  std::vector<std::uint32_t> released_;
};

}  // namespace weft::arbiter
