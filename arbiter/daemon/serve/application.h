#pragma once

#include <map>
#include <memory>

#include "arbiter/control.h"
#include "daemon/decide/broker.h"
#include "daemon/isolate/isolation.h"
#include "daemon/serve/core_thread.h"
#include "daemon/serve/grant_page.h"
#include "daemon/serve/load_page.h"

namespace weft::arbiter {

// A registered process, with its shared pages, its cpusets, its threads and its record with the
// broker. It acts on the process's messages. Its connection owns it, and only the main thread calls
// it.
class Application {
 public:
  // Moves the process to its own cpusets. Throws std::runtime_error. See CoreThread::Context for
  // `leftOnLoan`, which status() brings up to date.
  Application(Process process, const Credentials& peer, const Rights& rights, Broker& broker,
              Isolation& isolation, Protector& protector, Duration& leftOnLoan);
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  // Hands its cores on, then sends what is left of the process back where it came from.
  ~Application();

  const Process& process() const { return process_; }
  // Answers its hello. Call it once.
  void welcome(int connection);

  void setRights(const Rights& rights);
  // While it is throttled it gets no cores, whatever its rights. See Member::isThrottled.
  void setThrottled(bool isThrottled);
  // See Broker::setGroup().
  void setGroup(std::uint64_t group, int maxCores) { broker_.setGroup(account_, group, maxCores); }
  // The counts go on from whatever is stored here.
  Broker::Tally& tally() { return account_.tally; }

  // Throws std::runtime_error if the client has broken the rules or cannot be served.
  void handle(const Message& message, TimePoint now);
  bool wouldAddThread(const Message& message) const {
    return message.header.type == MessageType::kBlock && !threads_.contains(message.entry);
  }

  // A task that a holder starts is born in the holder's cpuset. This moves such tasks out, for the
  // threads that have given up a core since the last call.
  void sweepReleased();
  // Does the same for the threads that hold a core, checks that they are still on it, and acts on
  // what the guard has found out.
  void audit(Findings& findings);

  AppStatus status(TimePoint now);

 private:
  void block(const Message& message, TimePoint now);
  CoreThread& addThread(const Message& message);
  void removeThread(std::uint32_t entry, TimePoint now);
  bool takesCores(pid_t tid) const;
  void setSharedThread(pid_t ownTid);

  Process process_;
  const uid_t user_;
  Rights rights_;
  bool isThrottled_ = false;
  Broker& broker_;
  Isolation& isolation_;
  Duration& leftOnLoan_;
  AppProtection protection_;
  GrantPage grantPage_;
  LoadPage loadPage_;
  // The name of its app-PID.
  std::string group_;
  Broker::App account_;
  std::optional<IoChoice> io_;
  // By their entries in the grant page.
  std::map<std::uint32_t, std::unique_ptr<CoreThread>> threads_;
  // The entries that sweepReleased() has yet to sweep.
  std::vector<std::uint32_t> released_;
};

}  // namespace weft::arbiter
