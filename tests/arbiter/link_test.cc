// Notes, links and groups, as the processes of a hosted server use them.
#include <sys/socket.h>
#include <sys/wait.h>

#include <list>

#include "control/hosting_packets.h"
#include "protocol/channel.h"
#include "puppet.h"
#include "rig.h"

namespace weft::arbiter {
namespace {

constexpr ServerGroup kGroup{.id = 0x1234'5678'9abc'def0};
constexpr ServerGroup kForged{.id = kGroup.id, .settings = {.priority = 0}, .revision = 9};

class Links : public ScopeTest {
 protected:
  // Its pid is 0 if the process is not listed.
  AppStatus statusOf(pid_t pid) const {
    const auto apps = status().apps;
    const auto found = std::ranges::find(apps, pid, &AppStatus::pid);
    return found != apps.end() ? *found : AppStatus{};
  }
  AppStatus statusOf(const Puppet& puppet) const { return statusOf(puppet.pid()); }

  bool comesTo(const Puppet& puppet, State state, const std::string& reason = "") const {
    return eventually([&] {
      const AppStatus app = statusOf(puppet);
      return app.state == state && mentions(app.stateReason, reason);
    });
  }

  // Every process that exists is older than the new arbiter, by a tick of the clock in /proc.
  void restart() {
    stop();
    std::this_thread::sleep_for(20ms);
    start();
  }

  support::FileDescriptor connectAs(uid_t user) const {
    EXPECT_EQ(::seteuid(user), 0);
    const std::shared_ptr<void> backToRoot(nullptr, [](void*) { EXPECT_EQ(::seteuid(0), 0); });
    return connectTo(socket);
  }

  template <typename Action>
  static std::string errorOf(Action action) {
    try {
      action();
      return "no error";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  static std::string refusalOn(ServerLink& link) {
    waitForHangUp(link.fd(), 20'000);
    return errorOf([&] {
      while (link.receive()) continue;
    });
  }
};

TEST_F(Links, ANoteListsItsProcessUntilThatEnds) {
  std::optional<Puppet> server(std::in_place, socket, kGroup);
  server->note("it is static\n\x1b[2J");
  ASSERT_TRUE(comesTo(*server, State::kUnhosted));
  const AppStatus app = statusOf(*server);
  EXPECT_EQ(app.stateReason, "it is static\\x0a\\x1b[2J");
  EXPECT_EQ(app.name, "puppet");
  EXPECT_EQ(app.settings, kGroup.settings);
  EXPECT_NE(app.group, kGroup.id);
  server.reset();
  EXPECT_TRUE(eventually([&] { return status().apps.empty(); }));
}

TEST_F(Links, AReasonIsCutAfterItHasBeenEscaped) {
  const Puppet server(socket, kGroup);
  server.note("a" + std::string(255, '\xff'));
  ASSERT_TRUE(comesTo(server, State::kUnhosted));
  const std::string reason = statusOf(server).stateReason;
  EXPECT_EQ(reason.size(), 253u);
  EXPECT_TRUE(reason.ends_with("\\xff"));
}

TEST_F(Links, AStoppedArbiterReadsNotesLaterAndSkipsThoseOfTheDead) {
  arbiter->signal(SIGSTOP);
  Puppet(socket, kGroup).note("it has ended");
  noteUnhosted(connectTo(socket).get(), kGroup, std::string(300, 'x'));
  arbiter->signal(SIGCONT);
  ASSERT_TRUE(eventually([&] { return statusOf(::getpid()).pid != 0; }));
  EXPECT_EQ(status().apps.size(), 1u);
  EXPECT_EQ(statusOf(::getpid()).stateReason, std::string(256, 'x'));
  EXPECT_FALSE(mentions(arbiter->errors(), "refused"));
}

TEST_F(Links, AProcessGoesThroughEveryStateAndKeepsItsCounts) {
  Puppet server(socket, kGroup, kUser);
  server.report.whyUnhosted = "it is starting";
  server.report.counters.departures[2] = 7;
  server.sendReport();
  EXPECT_EQ(server.orders(), (ServerOrders{.group = kGroup, .allowedCores = 1}));
  EXPECT_TRUE(comesTo(server, State::kUnhosted, "it is starting"));
  EXPECT_EQ(statusOf(server).counters, server.report.counters);

  server.report.whyUnhosted = "";
  server.sendReport();
  for (std::uint64_t round = 1; round <= 3; ++round) {
    server.askForCores(1);
    ASSERT_TRUE(eventually([&] { return statusOf(server).cpus == core; }));
    EXPECT_TRUE(server.orders().isRegistered);
    EXPECT_EQ(statusOf(server).state, State::kHosted);
    server.unregister();
    EXPECT_FALSE(server.orders().isRegistered);
    EXPECT_EQ(statusOf(server).grants, round);
    EXPECT_EQ(cpusetOf(server.pid()), cpusetOf(::getpid()));
  }

  Child rival(*this);
  rival.ask(1, 0);
  ASSERT_TRUE(rival.getsOnly(core));
  EXPECT_EQ(statusOf(rival->pid).state, State::kHosted);
  server.askForCores(1);
  EXPECT_TRUE(comesTo(server, State::kNoCores, "better priority"));
  EXPECT_TRUE(eventually([&] { return statusOf(server).shortNanoseconds > 20'000'000; }));
  server.unregister();
  EXPECT_GT(statusOf(server).shortNanoseconds, 20'000'000u);
  server.closeLink();
  EXPECT_TRUE(comesTo(server, State::kUnhosted, "link to the arbiter has closed"));
}

TEST_F(Links, TheTimeWaitedForACpuOutlastsTheThreadsThatWaited) {
  noteUnhosted(connectTo(socket).get(), kGroup, "it is a test");
  const auto waited = [&] { return statusOf(::getpid()).waitedNanoseconds; };
  ASSERT_TRUE(eventually([&] { return statusOf(::getpid()).pid != 0; }));
  std::uint64_t seen = waited();
  {
    const auto compete = [&](const std::stop_token& stop) {
      support::setAffinity(core);
      while (!stop.stop_requested()) continue;
    };
    const std::jthread rivals[] = {std::jthread(compete), std::jthread(compete)};
    const std::uint64_t target = seen + 100'000'000;
    EXPECT_TRUE(eventually([&] { return (seen = waited()) > target; }));
  }
  EXPECT_GE(waited(), seen);
}

TEST_F(Links, ANoteGivesWayToALinkedProgramWhichTakesNoOrders) {
  Puppet program(socket, {.id = 1, .settings = {.maxCores = 0}});
  program.note("it has no worker");
  ASSERT_TRUE(comesTo(program, State::kUnhosted));
  for (std::uint64_t round = 1; round <= 2; ++round) {
    program.askForCores(1);
    ASSERT_TRUE(eventually([&] { return statusOf(program).cpus == core; }));
    EXPECT_EQ(statusOf(program).state, State::kHosted);
    EXPECT_EQ(statusOf(program).settings, std::nullopt);
    EXPECT_EQ(statusOf(program).grants, round);
    EXPECT_TRUE(mentions(program.change({.app = "puppet", .isOn = false}), "is linked with Weft"));
    program.unregister();
    EXPECT_TRUE(status().apps.empty());
  }
}

TEST_F(Links, AReloadHandsTheMinimumOnAndTheMasterIsNotListed) {
  const ServerGroup group{.id = 1, .settings = {.minCores = 1}};
  Puppet master(socket, group);
  master.note("it has no worker");
  ASSERT_TRUE(comesTo(master, State::kUnhosted));
  std::list<Puppet> workers;
  for (int count = 0; count < 3; ++count) workers.emplace_back(socket, group, kUser).sendReport();
  Puppet other(socket, {.id = 2, .settings = group.settings});
  other.sendReport();
  EXPECT_EQ(other.orders().minCores, 1);
  EXPECT_EQ(statusOf(master).pid, 0);
  EXPECT_EQ(statusOf(workers.front()).group, statusOf(workers.back()).group);
  EXPECT_NE(statusOf(workers.front()).group, statusOf(other).group);

  for (; !workers.empty(); workers.pop_front()) {
    EXPECT_TRUE(eventually([&] { return workers.front().orders().minCores == 1; }));
    for (Puppet& worker : workers) EXPECT_EQ(worker.orders().minCores, &worker == &workers.front());
  }
  EXPECT_TRUE(comesTo(master, State::kUnhosted, "no worker"));
}

TEST_F(Links, TheArbiterEnforcesAGroupsMaximum) {
  Puppet server(socket, {.id = 1, .settings = {.maxCores = 0}});
  // After a restart of the arbiter, the hello can come before the link.
  server.askForCores(1);
  ASSERT_TRUE(eventually([&] { return statusOf(server).cpus == core; }));
  server.sendReport();
  EXPECT_TRUE(eventually([&] { return statusOf(server).shortfall == Shortfall::kOwnLimit; }));
  EXPECT_TRUE(comesTo(server, State::kNoCores, "--max_cores"));
}

TEST_F(Links, AChangeOutlivesTheArbiter) {
  Puppet old(socket, kGroup);
  old.sendReport();
  changeSettings(socket, {.app = "puppet", .priority = 6});
  old.report.group = old.orders().group;
  EXPECT_EQ(old.report.group.revision, 1u);
  restart();
  EXPECT_TRUE(mentions(errorOf([&] { old.orders(); }), "closed the connection"));

  Puppet young(socket, kGroup);
  young.sendReport();
  old.closeLink();
  old.sendReport();
  EXPECT_TRUE(eventually([&] { return young.orders().group.settings.priority == 6; }));
  EXPECT_TRUE(eventually([&] {
    return mentions(arbiter->errors(), "from an earlier arbiter: on, --min_cores=0 --priority=6");
  }));

  // The process has had its say.
  const ServerGroup inherited = old.report.group;
  old.report.group = kForged;
  old.sendReport();
  old.closeLink();
  old.sendReport();
  EXPECT_EQ(old.orders().group, inherited);
}

TEST_F(Links, AProcessYoungerThanTheArbiterCannotReportNewSettings) {
  Puppet honest(socket, kGroup, kUser);
  honest.sendReport();
  Puppet forger(socket, kForged, kUser);
  forger.note("it has other ideas");
  ASSERT_TRUE(comesTo(forger, State::kUnhosted, "other ideas"));
  forger.sendReport();
  forger.sendReport();
  EXPECT_EQ(forger.orders().group, kGroup);
  EXPECT_EQ(honest.orders().group, kGroup);
}

TEST_F(Links, NoReportUndoesAChangeThatThisArbiterHasMade) {
  Puppet old(socket, kForged, kUser);
  restart();
  {
    Puppet young(socket, kGroup, kUser);
    young.sendReport();
    changeSettings(socket, {.app = "puppet", .isOn = false});
  }
  // The arbiter must remember that even while the group has no member.
  ASSERT_TRUE(eventually([&] { return status().apps.empty(); }));
  old.sendReport();
  EXPECT_EQ(old.orders().group.settings, ServerSettings{.isOn = false});
  EXPECT_GT(old.orders().group.revision, kForged.revision);
}

TEST_F(Links, AChangeOutlivesTheOnlyWorker) {
  std::optional<Puppet> worker(std::in_place, socket, kGroup);
  worker->sendReport();
  changeSettings(socket, {.app = "puppet", .isOn = false});
  worker.reset();
  ASSERT_TRUE(eventually([&] { return status().apps.empty(); }));
  worker.emplace(socket, kGroup).sendReport();
  EXPECT_FALSE(worker->orders().group.settings.isOn);
}

TEST_F(Links, TheSenderOfAChangeHasOnlyItsOwnAuthority) {
  Puppet server(socket, {.id = 1, .settings = {.maxCores = 1}}, kUser, "server");
  server.sendReport();
  // Root has made the connections of both.
  const Puppet stranger(socket, kGroup, kUser + 1);
  EXPECT_TRUE(mentions(stranger.change({.app = "server", .isOn = false}), "neither started"));
  EXPECT_TRUE(mentions(server.change({.app = "server", .priority = 0}), "at best --priority=4"));
  EXPECT_TRUE(mentions(server.change({.app = "server", .maxCores = 2}), "at most --max_cores=1"));
  EXPECT_EQ(server.orders().group.revision, 0u);
  EXPECT_EQ(server.change({.app = "server", .isOn = false}), "");
  EXPECT_FALSE(server.orders().group.settings.isOn);
}

TEST_F(Links, AUserWhoMayHaveNoCoresIsListedAndHearsOfAReload) {
  const std::string rule = "[users." + std::to_string(kUser) + "]\n";
  reload(rule + "max_cores = 0");
  ServerLink link(connectAs(kUser), socket);
  link.send({.group = kGroup, .whyUnhosted = "it may have none", .workers = 1});
  std::optional<ServerOrders> orders;
  ASSERT_TRUE(eventually([&] { return (orders = link.receive()).has_value(); }));
  EXPECT_EQ(orders->allowedCores, 0);
  EXPECT_EQ(statusOf(::getpid()).state, State::kNoCores);
  EXPECT_TRUE(mentions(statusOf(::getpid()).stateReason, "raise max_cores"));
  EXPECT_TRUE(mentions(Child(*this, {.user = kUser}).process.errors(), "may have no cores"));

  // The same id means nothing between users.
  Puppet roots(socket, kGroup);
  roots.sendReport();
  EXPECT_NE(statusOf(roots).group, statusOf(::getpid()).group);

  reload(rule);
  ASSERT_TRUE(eventually([&] { return (orders = link.receive()).has_value(); }));
  EXPECT_EQ(orders->allowedCores, 1);
}

TEST_F(Links, AMonitorMayReadTheStatusAndNothingElse) {
  reload("monitor_users = [" + std::to_string(kUser) + "]");
  EXPECT_NO_THROW(ask(connectAs(kUser).get(), MessageType::kQueryStatus, socket));
  for (const auto type : {MessageType::kHello, MessageType::kJoinUnmanaged}) {
    EXPECT_TRUE(mentions(errorOf([&] { ask(connectAs(kUser).get(), type, socket); }),
                         "only read the status"));
  }
  for (const Packet& packet :
       {encodeReport({}), encodeNote(kGroup, "why"), encodeChange({.app = "any"})}) {
    ServerLink link(connectAs(kUser), socket);
    sendPacket(link.fd(), packet);
    EXPECT_TRUE(mentions(refusalOn(link), "only read the status"));
  }
  reload("");
  EXPECT_TRUE(mentions(errorOf([&] { connectAs(kUser); }), "closed to this user"));
}

TEST_F(Links, ALinkThatBreaksTheRulesIsClosedWithTheCause) {
  const std::pair<Packet, const char*> cases[] = {
      {encodeNote(kGroup, "why"), "only reports"},
      {encodeReport({.group = {.id = 2}}), "another group"},
      {encodeReport({.group = kGroup, .workers = -1}), "out of range"},
  };
  for (const auto& [packet, cause] : cases) {
    ServerLink link(connectTo(socket), socket);
    link.send({.group = kGroup});
    sendPacket(link.fd(), packet);
    EXPECT_TRUE(mentions(refusalOn(link), cause));
  }
  Puppet chatterer(socket, kGroup);
  int reports = 0;
  const auto flood = [&] {
    for (; reports < 100'000; ++reports) chatterer.sendReport();
  };
  EXPECT_TRUE(mentions(errorOf(flood), "too fast"));
  EXPECT_GE(reports, 1000);
}

TEST_F(Links, NewLinksGiveAUserNoNewReports) {
  Puppet chatterer(socket, kGroup, kUser);
  const auto begin = std::chrono::steady_clock::now();
  for (int links = 0; links < 6; ++links) {
    chatterer.closeLink();
    for (int reports = 0; reports < 800; ++reports) chatterer.sendReport();
  }
  // All are answered, but those beyond the user's burst of 4,000 only at 1,000 a second.
  EXPECT_GT(std::chrono::steady_clock::now() - begin, 750ms);

  // A link that ends while it waits is closed like any other.
  for (int reports = 0; reports < 50; ++reports) chatterer.sendReport();
  chatterer.closeLink();
  EXPECT_TRUE(comesTo(chatterer, State::kUnhosted, "link to the arbiter has closed"));
}

TEST_F(Links, AServerThatRootStartedFitsThroughAReloadAndCountsAsItsOwnUser) {
  // On a slow machine the user may run out of its share of time, for a while.
  const auto outcomeOf = [](auto action) {
    std::string error;
    EXPECT_TRUE(eventually([&] { return !mentions(error = errorOf(action), "its share"); }, 60s));
    return error;
  };
  std::list<Puppet> workers;
  while (workers.size() < 128) {
    Puppet& worker = workers.emplace_back(socket, kGroup, kUser);
    const auto join = [&] {
      worker.closeLink();
      for (int reports = 0; reports < 4; ++reports) worker.sendReport();
      worker.sayHello();
    };
    ASSERT_EQ(outcomeOf(join), "no error");
  }
  Puppet extra(socket, {.id = 2}, kUser);
  EXPECT_TRUE(mentions(outcomeOf([&] { extra.sayHello(); }), "too many applications"));
  EXPECT_NO_THROW(Puppet(socket, {.id = 3}, kUser + 1).sayHello());
}

TEST_F(Links, AKeepersSilentConnectionsDisplaceOnlyItsOwn) {
  const auto roots = connectTo(socket);
  const pid_t keeper = ::fork();
  if (keeper == 0) {
    std::vector<support::FileDescriptor> connections;
    while (connections.size() < 129) connections.push_back(connectTo(socket));
    const bool onlyFirstIsClosed =
        waitForHangUp(connections[0].get(), 20'000) && !waitForHangUp(connections[1].get(), 0);
    ::_exit(onlyFirstIsClosed ? 0 : 1);
  }
  int outcome = -1;
  ASSERT_EQ(::waitpid(keeper, &outcome, 0), keeper);
  EXPECT_EQ(outcome, 0);
  EXPECT_NO_THROW(ask(roots.get(), MessageType::kQueryStatus, socket));
}

TEST_F(Links, LinksAndNotesAreLimitedAndLockNobodyElseOut) {
  std::list<Puppet> flood;
  const auto link = [&](std::uint64_t id) {
    flood.emplace_back(socket, ServerGroup{id}, kUser).sendReport();
  };
  for (int count = 0; count < 128; ++count) link(1);
  EXPECT_TRUE(mentions(errorOf([&] { link(1); }), "at most 128 processes of one server"));
  for (int count = 0; count < 128; ++count) link(2);
  EXPECT_TRUE(mentions(errorOf([&] { link(3); }), "at most 256 processes of one user"));
  for (int count = 0; count < 300; ++count) {
    flood.emplace_back(socket, ServerGroup{4}, kUser).note(std::string(256, 'x'));
  }

  Puppet bystander(socket, kGroup, kUser + 1);
  bystander.sendReport();
  bystander.askForCores(1);
  EXPECT_TRUE(eventually([&] { return statusOf(bystander).cpus == core; }));
  const Status full = status();
  EXPECT_GT(full.omittedApps, 0u);
  EXPECT_EQ(full.apps.size() + full.omittedApps, 512u + 1);
  EXPECT_FALSE(full.cores.empty());
}

}  // namespace
}  // namespace weft::arbiter
