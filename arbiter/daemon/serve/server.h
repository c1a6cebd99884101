#pragma once

#include <functional>
#include <map>
#include <memory>

#include "daemon/os/poller.h"
#include "daemon/os/spare_descriptors.h"
#include "daemon/serve/allocations.h"
#include "daemon/serve/config.h"
#include "daemon/serve/connection.h"
#include "daemon/serve/listener.h"
#include "daemon/serve/roster.h"
#include "daemon/serve/socket_io.h"
#include "daemon/serve/user_shares.h"

namespace weft::arbiter {

// Accepts connections, decides who may have one, and limits how much of the daemon each may use. A
// connection that says hello becomes an Application, and one that opens a link goes to the Roster.
// The service owns the server, and only the main thread calls it.
class Server {
 public:
  // Poller tokens from here up are the server's.
  static constexpr std::uint64_t kFirstToken = 16;

  // `describe` gives the status of everything but the applications. There are no allocations if
  // their folder is empty. Throws std::runtime_error.
  Server(Listener& listener, const Allocations::Options& allocations, Poller& poller,
         Broker& broker, Isolation& isolation, Protector& protector, Journal& journal,
         std::function<Status()> describe);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Applies to present clients too. Nobody can connect before the first call.
  void setConfig(const Config& config);

  // Takes one connection or one message, so that no client can starve another.
  void handle(std::uint64_t token, TimePoint now);

  // Does what is due, or was put off until the broker had settled. Returns when to call again.
  TimePoint catchUp(TimePoint now);

  // Makes sure that a few file descriptors are free, whatever the limit has become.
  void freeDescriptors() { spares_.review(); }
  void audit(Findings& findings);

 private:
  void applyRights();
  void endAllocation(Account account);
  int socketOf(std::uint64_t token) const;
  void accept(std::uint64_t listenerToken, std::shared_ptr<const AllocationTerms> allocation,
              TimePoint now);
  void recallCredentials(Peer& peer);
  void read(Connection& connection, TimePoint now);
  void open(Connection& connection, const Received& received, TimePoint now);
  void answerStatus(Connection& connection, TimePoint now);
  void serveHosting(Connection& connection, const HostingMessage& message, const ucred& sender,
                    TimePoint now);
  void require(Access access, const Connection& connection) const;
  void greet(Connection& connection, Process process);
  void enrol(Connection& connection, Process process);
  void pause(std::uint64_t token, TimePoint until);
  void reject(Connection& connection, const std::string& reason);
  void close(Connection& connection);

  Listener& listener_;
  Poller& poller_;
  Broker& broker_;
  Isolation& isolation_;
  Protector& protector_;
  Journal& journal_;
  std::function<Status()> describe_;
  Config config_;
  SpareDescriptors spares_;
  UserShares shares_;
  Roster roster_;
  std::optional<Allocations> allocations_;
  // See CoreThread::Context.
  Duration leftOnLoan_{};

  Connections connections_;
  std::uint64_t nextToken_;
  std::map<std::uint64_t, TimePoint> pausedUntil_;
  // Connections whose threads have blocked since the last catchUp().
  std::vector<std::uint64_t> toSweep_;
};

}  // namespace weft::arbiter
