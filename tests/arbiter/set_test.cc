// weft set, weft off and weft on, against a real arbiter and servers that the test plays.
#include "puppet.h"
#include "rig.h"

namespace weft::arbiter {
namespace {

class Set : public ScopeTest {
 protected:
  CommandLine weft(const CommandLine& words) const {
    return CommandLine{program("weft")} + words + CommandLine{"--socket=" + socket};
  }

  // Waits for new settings, and reports that it has acted on them.
  static void obey(Puppet& server, const std::string& whyUnhosted) {
    ASSERT_TRUE(eventually([&] { return server.orders().group != server.report.group; }));
    server.report.group = server.orders().group;
    server.report.whyUnhosted = whyUnhosted;
    server.sendReport();
  }

  static void host(Puppet& server) {
    server.sendReport();
    server.askForCores(0);
  }
};

TEST_F(Set, OffWaitsForEveryProcessAndOnBringsThemBack) {
  Puppet first(socket, {.id = 1}, kUser, "web");
  Puppet second(socket, {.id = 1}, kUser, "web");
  host(first);
  host(second);

  ChildProcess off(weft({"off", std::to_string(second.pid())}));
  first.unregister();
  obey(first, "it is off");
  obey(second, "it is off");
  EXPECT_EQ(off.wait(200ms), std::nullopt) << "a runtime is still registered";
  second.unregister();
  EXPECT_EQ(off.wait(20s), 0) << off.errors();
  EXPECT_EQ(off.output(), "web (pid " + std::to_string(first.pid()) +
                              " and 1 more) is off, with --min_cores=0 --priority=4 --mode=auto\n");

  ChildProcess on(weft({"on", "web"}));
  obey(second, "it is unwell");
  first.askForCores(0);
  obey(first, "");
  EXPECT_EQ(on.wait(20s), 0) << on.errors();
  EXPECT_TRUE(mentions(on.output(), " is on, with "));
  EXPECT_TRUE(mentions(on.output(), "\nIt is unhosted in 1 of 2 processes: it is unwell\n"));
}

TEST_F(Set, ChangesWhatIsGivenWithinTheConfiguration) {
  reload("[users.root]\nbest_priority = 2");
  Puppet server(socket, {.id = 1, .settings = {.priority = 5}});
  host(server);
  ChildProcess refused(weft({"set", "puppet", "--priority=1"}));
  EXPECT_EQ(refused.wait(20s), 1);
  EXPECT_TRUE(mentions(refused.errors(), "at best --priority=2"));

  ChildProcess set(weft({"set", "puppet", "--min_cores=1", "--max_cores=3", "--mode=Lend"}));
  obey(server, "");
  EXPECT_EQ(set.wait(20s), 0) << set.errors();
  EXPECT_EQ(server.orders().group.settings, (ServerSettings{1, 3, 5, Mode::kLending}));
  EXPECT_EQ(server.orders().minCores, 1);
  EXPECT_TRUE(mentions(set.output(), "--min_cores=1 --max_cores=3 --priority=5 --mode=lend\n"));
}

TEST_F(Set, FailsIfTheServerIsUnclearStuckOrCannotBeHosted) {
  Puppet stuck(socket, {.id = 1});
  stuck.sendReport();
  stuck.askForCores(1);
  const Puppet unhostable(socket, {.id = 2});
  unhostable.note("it is static");
  ASSERT_TRUE(
      eventually([&] { return status().apps.size() == 2 && status().apps[0].cpus == core; }));

  ChildProcess unclear(weft({"off", "puppet"}));
  ChildProcess off(weft({"off", std::to_string(stuck.pid())}));
  ChildProcess on(weft({"on", std::to_string(unhostable.pid())}));
  for (ChildProcess* command : {&unclear, &off, &on}) EXPECT_EQ(command->wait(30s), 1);
  EXPECT_TRUE(mentions(unclear.errors(), "names several applications"));
  EXPECT_TRUE(mentions(off.errors(), "has not acted on the change within 5 s"));
  EXPECT_TRUE(status().apps[0].cpus.empty()) << "the arbiter takes the cores all the same";
  EXPECT_TRUE(mentions(on.errors(), "is on, but is unhosted: it is static"));
}

}  // namespace
}  // namespace weft::arbiter
