#include "daemon/serve/roster.h"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "daemon/decide/naming.h"
#include "daemon/decide/short_text.h"
#include "daemon/os/log.h"
#include "daemon/os/unit.h"
#include "daemon/serve/socket_io.h"
#include "protocol/channel.h"

namespace weft::arbiter {
namespace {

using std::to_string;

// docs/arbiter.md states these limits. The first allows for 64 workers and their successors.
constexpr int kMostLinksPerGroup = 128;
constexpr int kMostLinksPerUser = 256;
constexpr int kMostMembersPerUser = 512;
// Each process of an allocation has its CPU quota checked this often.
constexpr Duration kQuotaPeriod = std::chrono::seconds(3);
// Grants wait while a status query reads /proc.
constexpr Duration kLongestReading = std::chrono::milliseconds(10);

// A link's token is even. The next odd number is that of its process's pidfd.
std::uint64_t linkTokenOf(pid_t pid) {
  return Roster::kFirstToken + 2 * static_cast<std::uint64_t>(pid);
}

bool maySee(const Credentials& asker, const Member& member) {
  return !asker.allocation || asker.allocation == member.credentials.allocation;
}

// A reply may lack room for the last processes. So that no allocation can crowd the others out, the
// first of each goes before the second of any.
void interleaveAllocations(std::vector<Member*>& members) {
  std::map<Account, int> counts;
  std::map<const Member*, int> ranks;
  for (const Member* member : members) {
    ranks[member] = member->credentials.allocation ? counts[member->credentials.account()]++ : 0;
  }
  std::ranges::stable_sort(members, {}, [&](const Member* member) { return ranks.at(member); });
}

}  // namespace

Roster::Roster(Poller& poller, const Config& config, const Broker& broker, Isolation& isolation,
               UserShares& shares, bool lookFirst)
    : poller_(poller),
      config_(config),
      broker_(broker),
      isolation_(isolation),
      shares_(shares),
      lookFirst_(lookFirst),
      startTime_(identifyTask(::getpid()).value_or(TaskId{}).startTime) {}

Member* Roster::find(pid_t pid) {
  const auto found = members_.find(pid);
  return found != members_.end() ? &found->second : nullptr;
}

Member& Roster::enter(pid_t pid, std::optional<uid_t> user, const Credentials& peer,
                      Account payer) {
  Process process(pid, user);
  if (peer.allocation) quotaDueAt_ = std::min(quotaDueAt_, Clock::now() + kQuotaPeriod);
  Member* known = find(pid);
  if (known != nullptr && known->process.alive()) {
    if (known->credentials.allocation == peer.allocation) return *known;
    // It would otherwise take cores under one allocation, and be shown under another.
    if (!known->isIdle()) {
      throw std::runtime_error("the process uses another of the arbiter's sockets; use only one");
    }
  }
  if (known != nullptr) forget(*known);
  makeRoomFor(payer);

  poller_.add(process.pidfd(), linkTokenOf(pid) + 1);
  std::string cgroup = systemdGroupOf(pid);
  // On v2 the arbiter may have moved the process, or its parent, to a cgroup of its own.
  if (isolation_.cpusets().hierarchy().version() == 2) cgroup = isolation_.originOf(cgroup);
  return members_
      .emplace(pid, Member{.process = std::move(process),
                           .number = nextNumber_++,
                           .payer = payer,
                           .credentials = peer,
                           .parent = parentProcessOf(pid),
                           .unit = unitNamedBy(cgroup)})
      .first->second;
}

Member& Roster::enterSender(const Credentials& peer, const ucred& sender) {
  // A server that root has started may have changed its user while the message was queued.
  const auto user = sender.uid != 0 ? std::optional(sender.uid) : std::nullopt;
  return enter(sender.pid, user, peer, payerOf(peer, sender));
}

// The newest idle member makes way, so a flood of notes displaces only itself.
void Roster::makeRoomFor(Account payer) {
  Member* newest = nullptr;
  int count = 0;
  for (auto& [pid, member] : members_) {
    if (member.payer != payer) continue;
    ++count;
    if (member.isIdle() && (newest == nullptr || member.number > newest->number)) newest = &member;
  }
  if (count >= kMostMembersPerUser && newest != nullptr) forget(*newest);
}

void Roster::forget(Member& member) {
  leaveGroup(member);
  pausedUntil_.erase(member.process.pid());
  members_.erase(member.process.pid());
}

void Roster::leaveGroup(Member& member) {
  Group* group = member.group;
  if (group == nullptr) return;
  group->remove(member);
  if (!group->members().empty()) return group->update();
  const Group::History& history = group->history();
  if (history.current.revision > 0 || history.isSetHere) ended_.add(group->starter(), history);
  groups_.erase(GroupKey{group->starter().account(), group->current().id});
}

void Roster::forgetAllocation(Account account) {
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (member.credentials.account() == account) forget(member);
  }
  ended_.forget(account);
}

Group& Roster::groupFor(const Credentials& starter, const ServerGroup& reported) {
  const GroupKey key{starter.account(), reported.id};
  if (const auto known = groups_.find(key); known != groups_.end()) return known->second;
  // The reported revision is left out, because hear() decides whether to believe it.
  const Group::History fresh{.original = reported.settings,
                             .current = {.id = reported.id, .settings = reported.settings}};
  const Group::History history = ended_.take(starter, reported.id).value_or(fresh);
  return groups_.try_emplace(key, nextNumber_++, starter, history, config_, broker_).first->second;
}

void Roster::hear(Member& member, const ServerReport& report) {
  Group& group = groupFor(member.credentials, report.group);
  if (member.group != &group) {
    leaveGroup(member);
    // It may have been forked in a scope of the arbiter's making.
    if (member.unit.empty() && !group.members().empty()) {
      member.unit = group.members().front()->unit;
    }
    group.add(member);
  }
  member.report = report;
  member.report.whyUnhosted = shortPrintable(report.whyUnhosted);
  // A reported revision serves only to carry settings over from an earlier arbiter. A process that
  // is younger than this one, or has had its orders, has none to carry.
  const bool mayKnowEarlierArbiter =
      member.process.id().startTime < startTime_ && !member.hasHadLink;
  if (mayKnowEarlierArbiter && group.inherit(report.group)) {
    const ServerSettings& settings = report.group.settings;
    logInfo(member.process.name() + " (pid " + to_string(member.process.pid()) + ", user " +
            to_string(member.user) +
            ") has brought its server's settings from an earlier arbiter: " +
            (settings.isOn ? "on" : "off") + ", --min_cores=" + to_string(settings.minCores) +
            (settings.maxCores != ServerSettings{}.maxCores
                 ? " --max_cores=" + to_string(settings.maxCores)
                 : "") +
            " --priority=" + to_string(settings.priority) + " --mode=" + nameOf(settings.mode));
  }
  group.update();
}

void Roster::checkRoomForLink(const GroupKey& key, Account payer, pid_t pid) const {
  // A process's new link replaces its old one.
  const auto own = members_.find(pid);
  if (own != members_.end() && own->second.link && own->second.payer == payer &&
      own->second.report.group.id == key.second) {
    return;
  }
  const auto group = groups_.find(key);
  if (group != groups_.end() && group->second.links() >= kMostLinksPerGroup) {
    throw std::runtime_error("Weft hosts at most " + to_string(kMostLinksPerGroup) +
                             " processes of one server; have it start fewer");
  }
  const auto isUsersLink = [&](const auto& entry) {
    return entry.second.link && entry.second.payer == payer;
  };
  if (std::ranges::count_if(members_, isUsersLink) >= kMostLinksPerUser) {
    throw std::runtime_error(
        "Weft hosts at most " + to_string(kMostLinksPerUser) +
        (payer >= kFirstAllocationAccount
             ? " processes of one allocation; stop a server"
             : " processes of one user; stop a server, or run it as another user"));
  }
}

void Roster::openLink(support::FileDescriptor& socket, const Credentials& peer, const ucred& sender,
                      const ServerReport& report, TimePoint now) {
  checkRoomForLink({peer.account(), report.group.id}, payerOf(peer, sender), sender.pid);
  Member& member = enterSender(peer, sender);
  member.checkQuota();
  poller_.resume(socket.get(), linkTokenOf(sender.pid));
  member.link = std::make_unique<Link>(std::move(socket));
  pausedUntil_.erase(sender.pid);
  member.link->heardReport(now);
  if (const Account payer = payerOf(peer, sender); member.payer != payer) {
    makeRoomFor(payer);
    member.payer = payer;
  }
  member.credentials = peer;
  member.user = sender.uid;
  hear(member, report);
  member.hasHadLink = true;
  pauseIfOverShare(member, member.payer, now);
}

void Roster::takeNote(const Credentials& peer, const ucred& sender, const ServerNote& note) {
  // A program that ends at once is no mistake.
  if (!identifyTask(sender.pid)) return;
  Member& member = enterSender(peer, sender);
  if (member.link && waitForHangUp(member.link->fd(), 0)) closeLink(member);
  // The note has been overtaken by a link or a hello.
  if (member.link || (member.app != nullptr && !member.hasHadLink)) return;
  member.credentials = peer;
  member.user = sender.uid;
  hear(member,
       {.group = note.group, .whyUnhosted = note.reason, .counters = member.report.counters});
}

void Roster::handle(std::uint64_t token, TimePoint now) {
  const auto pid = static_cast<pid_t>((token - kFirstToken) / 2);
  Member* member = find(pid);
  if (member == nullptr) return;
  UserShares::Charge charge(shares_, member->payer);
  if (token != linkTokenOf(pid)) {
    if (!member->process.alive()) forget(*member);
  } else if (pausedUntil_.contains(pid)) {
    // The event may be that of a link which this one has just replaced.
    if (waitForHangUp(member->link->fd(), 0)) closeLink(*member);
  } else if (member->link) {
    try {
      readLink(*member, charge, now);
    } catch (const std::exception& error) {
      sendReply(member->link->fd(), MessageType::kRefused, error.what());
      logWarning("closed the link of pid " + to_string(pid) + ": " + error.what());
      closeLink(*member);
    }
  }
}

void Roster::pauseIfOverShare(Member& member, Account payer, TimePoint now) {
  const TimePoint readyAt = shares_.linksReadyAt(payer);
  if (readyAt <= now) return;
  poller_.pause(member.link->fd(), linkTokenOf(member.process.pid()));
  pausedUntil_[member.process.pid()] = std::max(readyAt, now + kShortestPause);
}

void Roster::readLink(Member& member, UserShares::Charge& charge, TimePoint now) {
  const Received received = receive(member.link->fd(), lookFirst_);
  if (received.kind == Received::Kind::kNothing) return;
  if (received.kind == Received::Kind::kClosed) return closeLink(member);
  // The process may have dropped its privileges since it opened the link.
  if (received.sender.uid != 0) charge.user = payerOf(member.credentials, received.sender);
  if (received.decoded.error != nullptr) throw std::runtime_error(received.decoded.error);
  const auto* report = received.hosting ? std::get_if<ServerReport>(&*received.hosting) : nullptr;
  if (report == nullptr) throw std::runtime_error("a link carries only reports");
  member.link->heardReport(now);
  shares_.countReport(charge.user, now);
  pauseIfOverShare(member, charge.user, now);
  // A forked child shares the socket, but does not speak for its parent.
  if (received.sender.pid != member.process.pid()) return;
  if (report->group.id != member.report.group.id) {
    throw std::runtime_error("it reported another group; open a new link for that");
  }
  member.user = received.sender.uid;
  hear(member, *report);
}

// The member stays, so that the group's settings outlast an exec().
void Roster::closeLink(Member& member) {
  member.link.reset();
  pausedUntil_.erase(member.process.pid());
  member.report.whyUnhosted =
      "its link to the arbiter has closed, as it does at exec(); if this lasts, see its log";
  member.group->update();
}

void Roster::expect(const Process& process, const Credentials& peer, Account payer) {
  enter(process.pid(), std::nullopt, peer, payer);
}

void Roster::registered(Application& app, const Credentials& peer, Account payer) {
  Member& member = enter(app.process().pid(), std::nullopt, peer, payer);
  member.app = &app;
  app.tally() = member.tally;
  member.checkQuota();
  if (member.hasHadLink) return member.group->update();
  // The program is linked with Weft, and takes no orders even if `weft run` has started it.
  leaveGroup(member);
  member.report = {};
  member.credentials = peer;
}

void Roster::unregistered(Application& app) {
  Member* member = find(app.process().pid());
  if (member == nullptr || member->app != &app) return;
  member->app = nullptr;
  member->tally = app.tally();
  if (member->group != nullptr) member->group->update();
}

TimePoint Roster::catchUp(TimePoint now) {
  if (std::exchange(orderedForCores_, broker_.grantableCores()) != broker_.grantableCores()) {
    for (auto& [key, group] : groups_) group.update();
  }
  if (now >= quotaDueAt_) checkNextQuota(now);
  TimePoint next = quotaDueAt_;
  std::erase_if(pausedUntil_, [&](const auto& entry) {
    const auto& [pid, until] = entry;
    if (until > now) {
      next = std::min(next, until);
      return false;
    }
    poller_.resume(members_.at(pid).link->fd(), linkTokenOf(pid));
    return true;
  });
  return next;
}

// The members take turns, because grants wait while the files are read.
void Roster::checkNextQuota(TimePoint now) {
  std::vector<pid_t> pids;
  for (const auto& [pid, member] : members_) {
    if (member.credentials.allocation && !member.isIdle()) pids.push_back(pid);
  }
  quotaDueAt_ = kNever;
  if (pids.empty()) return;
  const auto next = std::ranges::upper_bound(pids, quotaCheckedOf_);
  quotaCheckedOf_ = next != pids.end() ? *next : pids.front();
  members_.at(quotaCheckedOf_).checkQuota();
  quotaDueAt_ = now + std::max<Duration>(kQuotaPeriod / std::ssize(pids), kShortestPause);
}

std::uint64_t Roster::change(const SettingsChange& change, const Credentials& asker) {
  std::vector<Candidate> candidates;
  for (auto& [pid, member] : members_) {
    if ((member.group == nullptr && member.app == nullptr) || !maySee(asker, member)) continue;
    member.process.refreshName();
    const std::string& name = member.process.name();
    const std::uint64_t number = member.group != nullptr ? member.group->number() : member.number;
    const auto& allocation = member.credentials.allocation;
    const PodLabels labels = allocation ? allocation->labels : PodLabels{};
    candidates.push_back({number, pid, name, member.unit, labels});
    // The master of a server that has made itself a daemon has never spoken to the arbiter.
    if (change.app == to_string(member.parent) && !members_.contains(member.parent) &&
        processNameOf(member.parent) == name) {
      candidates.push_back({number, member.parent, name, member.unit, labels});
    }
  }
  const Candidate& named = findNamed(change.app, candidates);
  const std::string who = named.name + " (pid " + to_string(named.pid) + ")";
  const auto entry =
      std::ranges::find(groups_, named.group, [](const auto& one) { return one.second.number(); });
  if (entry == groups_.end()) {
    throw std::runtime_error(who +
                             " is linked with Weft, or was started by an older weft run, and takes "
                             "no orders; restart it with other settings");
  }
  entry->second.change(change, asker);
  logInfo(describe(asker) + " has " +
          (!change.isOn   ? "changed the settings of "
           : *change.isOn ? "switched on "
                          : "switched off ") +
          who);
  return named.group;
}

// If time runs out, the next query begins with those that this one has missed.
void Roster::readProcesses(std::vector<Member*> members) {
  std::ranges::sort(members, {}, &Member::readAt);
  const TimePoint deadline = Clock::now() + kLongestReading;
  for (Member* member : members) {
    member->process.refreshName();
    member->runDelay.update(member->process.pid());
    member->readAt = Clock::now();
    if (member->readAt > deadline) return;
  }
}

std::vector<AppStatus> Roster::list(const Credentials& asker, TimePoint now) {
  std::vector<Member*> listed;
  for (auto& [pid, member] : members_) {
    if (!maySee(asker, member)) continue;
    if (member.group != nullptr ? !member.group->isLauncher(member) : member.app != nullptr) {
      listed.push_back(&member);
    }
  }
  readProcesses(listed);
  std::ranges::sort(listed, {}, [](const Member* member) {
    return std::tuple(member->app == nullptr, member->isIdle(), member->number);
  });
  interleaveAllocations(listed);
  std::vector<AppStatus> apps;
  apps.reserve(listed.size());
  for (Member* member : listed) {
    apps.push_back(member->status(config_.limitsOf(member->credentials).maxCores,
                                  broker_.grantableCores(), now));
  }
  return apps;
}

}  // namespace weft::arbiter
