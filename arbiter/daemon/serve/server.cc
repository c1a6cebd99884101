#include "daemon/serve/server.h"

#include <stdexcept>
#include <utility>

#include "control/status_text.h"
#include "daemon/os/log.h"
#include "daemon/serve/connection_limits.h"
#include "protocol/channel.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;

using Charge = UserShares::Charge;

// A connection's token is even. The next odd number is that of its process's pidfd.
constexpr std::uint64_t kListenerToken = Server::kFirstToken;
static_assert(Allocations::kFirstToken < Roster::kFirstToken);

// Takes out of a status what would tell an allocation of the others.
void keepToOwnApplications(Status& status) {
  status.warnings.clear();
  status.grants = status.forcedReleases = status.repairs = status.leftToBatchNanoseconds = 0;
  for (const AppStatus& app : status.apps) {
    status.grants += app.grants;
    status.forcedReleases += app.forcedReleases;
  }
}

}  // namespace

Server::Server(Listener& listener, const Allocations::Options& allocations, Poller& poller,
               Broker& broker, Isolation& isolation, Protector& protector, Journal& journal,
               std::function<Status()> describe)
    : listener_(listener),
      poller_(poller),
      broker_(broker),
      isolation_(isolation),
      protector_(protector),
      journal_(journal),
      describe_(std::move(describe)),
      roster_(poller, config_, broker, isolation, shares_, listener.letsDescriptorsIn()),
      nextToken_(kListenerToken + 2) {
  poller_.add(listener_.fd(), kListenerToken);
  if (allocations.folder.empty()) return;
  allocations_.emplace(allocations, poller_, spares_,
                       Allocations::Observer{[this] { applyRights(); },
                                             [this](Account account) { endAllocation(account); }});
}

Server::~Server() {
  // Otherwise the broker would grant the cores of the first to go to those that are left.
  for (const auto& [token, connection] : connections_) {
    if (connection->app) connection->app->setRights({.maxCores = 0});
  }
  for (const auto& [token, connection] : connections_) {
    connection->app.reset();
    closeWithoutWaiting(std::move(connection->socket));
  }
}

void Server::setConfig(const Config& config) {
  config_ = config;
  std::set<uid_t> users = config.monitorUsers;
  std::set<gid_t> groups = config.monitorGroups;
  for (const auto& [user, rights] : config.users) users.insert(user);
  for (const auto& [group, rights] : config.groups) groups.insert(group);
  for (const SavedClient& client : journal_.state().clients) {
    const auto ids = userIdsOf(client.process.id);
    if (ids.size() > 1 && ids[1] != client.credentials.uid) users.insert(ids[1]);
  }
  listener_.admit(users, groups);
  if (allocations_) allocations_->reload(config.containers);
  applyRights();
}

void Server::applyRights() {
  for (const auto& [token, connection] : connections_) {
    if (connection->app) connection->app->setRights(config_.limitsOf(connection->peer.credentials));
  }
  roster_.configChanged();
}

void Server::endAllocation(Account account) {
  for (auto next = connections_.begin(); next != connections_.end();) {
    Connection& connection = *(next++)->second;
    if (connection.account() == account) close(connection);
  }
  roster_.forgetAllocation(account);
  shares_.forget(account);
  pausedUntil_.erase(Allocations::tokenOf(account));
}

int Server::socketOf(std::uint64_t token) const {
  if (token == kListenerToken) return listener_.fd();
  if (allocations_ && token > Allocations::kFirstToken) {
    return allocations_->find(token)->socket.listener.get();
  }
  return connections_.at(token)->socket.get();
}

void Server::handle(std::uint64_t token, TimePoint now) {
  if (token == kListenerToken) return accept(token, nullptr, now);
  if (token >= Roster::kFirstToken) return roster_.handle(token, now);
  if (allocations_ && token >= Allocations::kFirstToken) {
    if (token == Allocations::kFirstToken) return allocations_->takeEvents(now);
    const auto* allocation = allocations_->find(token);
    if (allocation == nullptr) return;
    const Charge charge(shares_, allocation->terms->account);
    accept(token, allocation->terms, now);
    // Refusing connections takes time too.
    if (shares_.readyAt(charge.user) > now && !pausedUntil_.contains(token)) {
      pause(token, now + kShortestPause);
    }
    return;
  }
  const auto entry = connections_.find(token & ~std::uint64_t{1});
  if (entry == connections_.end()) return;
  Connection& connection = *entry->second;
  // The process has ended, though a child may hold its socket; or a paused client has hung up.
  if (token != connection.token || pausedUntil_.contains(token)) return close(connection);
  try {
    read(connection, now);
  } catch (const std::exception& error) {
    reject(connection, error.what());
  }
}

void Server::accept(std::uint64_t listenerToken, std::shared_ptr<const AllocationTerms> allocation,
                    TimePoint now) {
  support::FileDescriptor socket(
      ::accept4(socketOf(listenerToken), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    // The listener stays readable, so once the reserve has made room this is called again.
    if ((errno == EMFILE || errno == ENFILE) && spares_.review() > 0) return;
    logWarning("cannot accept a connection; raise the limit on open files");
    return pause(listenerToken, now + 100ms);
  }
  auto peer = peerOf(socket.get());
  if (!peer) return;
  if (!allocation) recallCredentials(*peer);
  peer->credentials.allocation = std::move(allocation);

  const std::uint64_t token = std::exchange(nextToken_, nextToken_ + 2);
  auto connection = std::make_unique<Connection>(Connection{token, std::move(socket), *peer});
  Connection& added = *connections_.emplace(token, std::move(connection)).first->second;
  try {
    require(Access::kStatus, added);
    if (Connection* surplus = findSurplusSilent(connections_, added)) {
      reject(*surplus, "too many silent connections; connect again");
    }
    requireRoomForConnection(connections_, added);
    spares_.requireFew();
    poller_.add(added.socket.get(), token);
  } catch (const std::exception& error) {
    reject(added, error.what());
  }
}

void Server::require(Access access, const Connection& connection) const {
  const Access granted = config_.accessOf(connection.peer.credentials);
  if (connection.account() == kRootAccount || granted >= access) return;
  const std::string user = describe(connection.peer.credentials);
  if (connection.isOfAnAllocation()) {
    throw std::runtime_error(user + " may have no cores; raise the allocation's max_cores");
  }
  if (granted == Access::kServers) {
    throw std::runtime_error(
        user + " may have no cores; raise its max_cores in the arbiter's configuration");
  }
  throw std::runtime_error(
      user + (granted == Access::kStatus ? " may only read the status" : " may have no cores") +
      "; join the group weft, or get a rule in the arbiter's configuration");
}

// A client of an earlier run, which has since given up its privileges, has its old rights.
void Server::recallCredentials(Peer& peer) {
  for (const SavedClient& client : journal_.state().clients) {
    if (client.process.id == peer.pid && client.credentials.uid != peer.credentials.uid &&
        identifyTask(peer.pid) == client.process) {
      peer.credentials = client.credentials;
    }
  }
}

void Server::read(Connection& connection, TimePoint now) {
  const Received received = receive(connection.socket.get(), listener_.letsDescriptorsIn());
  if (received.kind == Received::Kind::kNothing) return;
  if (received.kind == Received::Kind::kClosed) return close(connection);
  // The process may have dropped its privileges since its last message.
  if (received.sender.uid != 0)
    connection.payer = payerOf(connection.peer.credentials, received.sender);
  if (received.decoded.error != nullptr) throw std::runtime_error(received.decoded.error);
  if (connection.silent()) return open(connection, received, now);
  if (!received.decoded.message) throw std::runtime_error("that message cannot follow a hello");

  connection.messages.spend(Connection::kCostOfAMessage, now);
  // A forked child shares the socket, but does not speak for its parent.
  if (received.sender.pid == connection.app->process().pid()) {
    const Message& message = *received.decoded.message;
    const Charge charge(shares_, connection.payer);
    if (connection.app->wouldAddThread(message)) spares_.requireMany();
    connection.app->handle(message, now);
    broker_.settle(Clock::now());
    if (message.header.type == MessageType::kBlock) toSweep_.push_back(connection.token);
  }
  const TimePoint readyAt =
      std::max(connection.messages.readyAt(), shares_.readyAt(connection.payer));
  if (readyAt > now) {
    pause(connection.token, std::max(readyAt, now + kShortestPause));
  }
}

void Server::open(Connection& connection, const Received& received, TimePoint now) {
  if (shares_.readyAt(connection.payer) > now) {
    throw std::runtime_error(
        std::string(connection.isOfAnAllocation() ? "this allocation" : "this user") +
        " has had its share of the arbiter's time; try later");
  }
  const Charge charge(shares_, connection.payer);
  if (received.hosting) return serveHosting(connection, *received.hosting, received.sender, now);
  const MessageType type = received.decoded.message->header.type;
  if (type == MessageType::kQueryStatus) return answerStatus(connection, now);
  if (type != MessageType::kHello && type != MessageType::kJoinUnmanaged) {
    throw std::runtime_error("it did not begin with a hello");
  }

  require(Access::kCores, connection);
  spares_.requireMany();
  Process process(received.sender.pid, received.sender.uid);
  if (type == MessageType::kHello) return greet(connection, std::move(process));
  for (const auto& [token, other] : connections_) {
    if (other->app && other->app->process().id() == process.id()) {
      throw std::runtime_error("the process holds cores; shut its client down first");
    }
  }
  isolation_.addUnmanaged(process.pid());
  sendReply(connection.socket.get(), MessageType::kAccepted, "");
  close(connection);
}

void Server::answerStatus(Connection& connection, TimePoint now) {
  broker_.settle(now);
  Status status = describe_();
  status.apps = roster_.list(connection.peer.credentials, now);
  status.leftToBatchNanoseconds = nanosecondsOf(broker_.timeUnheld() + leftOnLoan_);
  status.askerMayHaveCores = config_.accessOf(connection.peer.credentials) == Access::kCores;
  if (connection.isOfAnAllocation()) keepToOwnApplications(status);
  sendReply(connection.socket.get(), MessageType::kAccepted, encodeStatus(status));
  close(connection);
}

void Server::serveHosting(Connection& connection, const HostingMessage& message,
                          const ucred& sender, TimePoint now) {
  require(Access::kServers, connection);
  const Credentials& peer = connection.peer.credentials;
  if (!std::holds_alternative<SettingsChange>(message)) spares_.requireMany();
  if (const auto* report = std::get_if<ServerReport>(&message)) {
    roster_.openLink(connection.socket, peer, sender, *report, now);
  } else if (const auto* note = std::get_if<ServerNote>(&message)) {
    roster_.takeNote(peer, sender, *note);
  } else {
    // Root makes the connections of a server that it has started, so the peer proves nothing here.
    const Credentials asker =
        sender.uid == peer.uid ? peer : Credentials{sender.uid, {sender.gid}, peer.allocation};
    const std::uint64_t group = roster_.change(std::get<SettingsChange>(message), asker);
    sendReply(connection.socket.get(), MessageType::kAccepted,
              {reinterpret_cast<const char*>(&group), sizeof group});
  }
  close(connection);
}

void Server::greet(Connection& connection, Process process) {
  roster_.expect(process, connection.peer.credentials, connection.payer);
  const auto entry = std::ranges::find_if(connections_, [&](const auto& other) {
    return other.second->app && other.second->app->process().pid() == process.pid();
  });
  Connection* surplus = nullptr;
  if (entry != connections_.end()) {
    Connection& earlier = *entry->second;
    if (earlier.app->process().alive() && !waitForHangUp(earlier.socket.get(), 0)) {
      throw std::runtime_error("the process is already registered; share its one client");
    }
    close(earlier);
  } else {
    surplus = findSurplusApplication(connections_, connection);
  }

  poller_.add(process.pidfd(), connection.token + 1);
  enrol(connection, std::move(process));
  // This comes last, so that a newcomer that is refused displaces nobody.
  if (surplus != nullptr) {
    reject(*surplus, "its allocation has more than its share of the applications; stop one");
  }
}

void Server::enrol(Connection& connection, Process process) {
  const auto rights = config_.rightsOf(connection.peer.credentials);
  if (!rights) throw std::runtime_error("the arbiter's configuration allows this user no cores");
  if (!process.alive()) throw std::runtime_error("the process has ended");

  // The journal is saved when the application's cgroup is made, just below. An allocation's
  // processes are left out: their socket is open to them whatever user they become, and the next
  // run would give them their user's rights on the main socket.
  auto& clients = journal_.state().clients;
  const TaskId id = process.id();
  std::erase_if(clients, [&](const SavedClient& client) {
    return client.process.id == id.id || identifyTask(client.process.id) != client.process;
  });
  if (!connection.isOfAnAllocation()) clients.push_back({id, connection.peer.credentials});

  connection.app =
      std::make_unique<Application>(std::move(process), connection.peer.credentials, *rights,
                                    broker_, isolation_, protector_, leftOnLoan_);
  roster_.registered(*connection.app, connection.peer.credentials, connection.payer);
  connection.app->welcome(connection.socket.get());
  logInfo(connection.app->process().name() + " (pid " + std::to_string(id.id) + ", " +
          describe(connection.peer.credentials) + ") registered");
}

void Server::pause(std::uint64_t token, TimePoint until) {
  poller_.pause(socketOf(token), token);
  pausedUntil_[token] = until;
}

TimePoint Server::catchUp(TimePoint now) {
  for (const std::uint64_t token : toSweep_) {
    const auto entry = connections_.find(token);
    if (entry == connections_.end()) continue;
    const Charge charge(shares_, entry->second->payer);
    entry->second->app->sweepReleased();
  }
  toSweep_.clear();

  TimePoint next = allocations_ ? allocations_->catchUp(now) : kNever;
  next = std::min(next, roster_.catchUp(now));
  std::erase_if(pausedUntil_, [&](const auto& entry) {
    const auto& [token, until] = entry;
    if (until > now) {
      next = std::min(next, until);
      return false;
    }
    poller_.resume(socketOf(token), token);
    return true;
  });
  return next;
}

void Server::audit(Findings& findings) {
  for (const auto& [token, connection] : connections_) {
    if (connection->app) connection->app->audit(findings);
  }
}

void Server::reject(Connection& connection, const std::string& reason) {
  sendReply(connection.socket.get(), MessageType::kRefused, reason);
  const pid_t pid = connection.app ? connection.app->process().pid() : connection.peer.pid;
  logWarning("refused pid " + std::to_string(pid) + ": " + reason);
  close(connection);
}

void Server::close(Connection& connection) {
  const std::uint64_t token = connection.token;
  const Charge charge(shares_, connection.payer);
  if (connection.app) {
    const Process& owner = connection.app->process();
    std::erase_if(journal_.state().clients,
                  [&](const SavedClient& client) { return client.process == owner.id(); });
    logInfo(owner.name() + " (pid " + std::to_string(owner.pid()) + ") left");
    roster_.unregistered(*connection.app);
    connection.app.reset();
  }
  closeWithoutWaiting(std::move(connection.socket));
  pausedUntil_.erase(token);
  connections_.erase(token);
}

}  // namespace weft::arbiter
