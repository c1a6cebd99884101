// From a service's files to the drop-in of `weft enable`, without systemd.
#include "service/drop_in.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "run_program.h"
#include "service/drop_in_file.h"
#include "service/unit_name.h"
#include "service/words.h"
#include "support/commands.h"
#include "support/files.h"
#include "testbed/temporary_directory.h"

namespace weft::cli {
namespace {

using test::contains;

constexpr const char* kSets = R"(@default
    # Always permitted
    futex
@network-io
    connect
    socket
@everything
    @network-io
# Unlisted
)";

// A service whose files a test makes up, on a machine with Weft under /opt.
class DropIn : public testing::Test {
 protected:
  DropInPlan plan(const std::string& settings) const {
    std::vector<UnitFile> files{{"/lib/a.service", "[Service]\nExecStart=/bin/a\n" + settings}};
    files.insert(files.end(), dropIns.begin(), dropIns.end());
    return planDropIn(files, flags, surroundings);
  }

  std::string wrapped(const std::string& command) const {
    return UnitSettings({{.text = plan("ExecStart=\nExecStart=" + command).text}})
        .value("ExecStart");
  }

  // The lines that loosen the sandbox, and the setting that each other obstacle is about.
  std::string found(const std::string& settings) const {
    std::string text;
    for (const Obstacle& obstacle : plan(settings).obstacles) {
      EXPECT_NE(obstacle.remedy, "");
      text += text.empty() ? "" : ", ";
      if (obstacle.kind == Obstacle::Kind::kLoosened) {
        text += obstacle.remedy;
        EXPECT_TRUE(contains(plan(settings).text, "\n" + obstacle.remedy + "\n"));
      } else {
        const bool isFatal = obstacle.kind == Obstacle::Kind::kFatal;
        text.append(isFatal ? "FAIL " : "WARN ").append(obstacle.text, 0, obstacle.text.find('='));
        EXPECT_EQ(plan(settings).text.empty(), isFatal);
      }
    }
    return text;
  }

  std::vector<UnitFile> dropIns;
  std::vector<std::string> flags;
  Surroundings surroundings{
      .weft = "/opt/weft",
      .libraries = {"/opt/host.so", "/usr/lib/arch"},
      .socketFolder = "/run/weft",
      .cpus = 4,
      .hasGroup = true,
      .syscallSets = [] { return parseSyscallSets(kSets); },
      .resolve = [](const std::string& path) { return path == "/lib" ? "/usr/lib" : path; },
      .isExecutable = [](const std::string& path) { return path.ends_with("/sbin/a"); },
      .obstacleToPreloading = [](const Launch&) { return ""; }};
};

TEST_F(DropIn, KeepsTheCommandAsItIsWritten) {
  const std::pair<const char*, const char*> commands[] = {
      {R"(/bin/a 'b;  c' "d\"" $E ${F}g $$ %i %% \; ;)",
       R"(/opt/weft run -- /bin/a 'b;  c' "d\"" $E ${F}g $$ %i %% \; ;)"},
      {"/bin/a b\\\n# comment\n c\\\\\nNice=1", R"(/opt/weft run -- /bin/a b  c\\)"},
      {"-+/bin/a", "-+/opt/weft run -- /bin/a"},
      {"!!:/bin/$a $b", "!!:/opt/weft run -- /bin/$a $b"},
      {"@-/bin/a name-%i b", "-/opt/weft run --argv0=name-%i -- /bin/a b"},
      {R"("-@/bin/a b" 'c d' e)", R"(-/opt/weft run '--argv0=c d' -- "/bin/a b" e)"},
      {"-a b", "-/opt/weft run --argv0=a -- /usr/local/sbin/a b"},
      {"@a b\nExecSearchPath=/x:/x/sbin", "/opt/weft run --argv0=b -- /x/sbin/a"},
      {"%h/a", "/opt/weft run -- %h/a"},
  };
  for (const auto& [command, expected] : commands) EXPECT_EQ(wrapped(command), expected);
  for (const std::string command : {"", "@/bin/a $NAME", "@/bin/a ''", "/bin/${a}", "missing"}) {
    EXPECT_EQ(found("ExecStart=\nExecStart=" + command), "FAIL ExecStart") << command;
  }
}

TEST_F(DropIn, KeepsThePathOfWeftAndTheFlagsAsText) {
  surroundings.weft = "/100% mine/weft";
  flags = {"--socket=/a b/$c%\"\\\n", "--mode=lend"};
  EXPECT_EQ(wrapped("-/bin/a"),
            R"("-/100%% mine/weft" run "--socket=/a b/$$c%%\"\\\x0a" --mode=lend -- /bin/a)");
  EXPECT_TRUE(contains(wrapped(":/bin/a"), "/$c%%"));
  EXPECT_EQ(flagsIn(plan("").text), flags);
  EXPECT_EQ(unquote(R"('a\s\101\x42\'"')"), "a AB'\"");
}

TEST_F(DropIn, IsTheSameWhenMadeAgainAndFollowsTheUnit) {
  const std::string sandbox = "User=a\nNoExecPaths=/\nSystemCallFilter=~socket\n";
  const std::string first = plan(sandbox).text;
  dropIns = {{"/etc/a.service.d/weft.conf", first}};
  EXPECT_EQ(plan(sandbox).text, first);
  EXPECT_FALSE(contains(plan("").text, "SystemCallFilter")) << "it would allow nothing else";
  dropIns.insert(dropIns.begin(), {"/etc/a.service.d/override.conf",
                                   "[Service]\nExecStart=\nExecStart=/bin/b\n[X-Y]\nExecStart=c"});
  EXPECT_TRUE(contains(plan(sandbox).text, " run -- /bin/b\nSyslogIdentifier=b\n"));
}

TEST_F(DropIn, NeverMakesTheServiceWaitAndKeepsItsOwnChoices) {
  EXPECT_TRUE(contains(plan("").text, "Wants=weft-arbiter.service\n\n[Service]\nSlice=weft.slice"));
  EXPECT_FALSE(contains(plan("").text, "After="));
  EXPECT_FALSE(contains(plan("Slice=weft-db.slice").text, "Slice="));
  EXPECT_FALSE(contains(plan("SyslogIdentifier=mine").text, "SyslogIdentifier="));
}

TEST_F(DropIn, FindsWhatStandsInTheWayAndNothingElse) {
  const std::pair<const char*, const char*> cases[] = {
      {"RestrictRealtime=1\nMemoryDenyWriteExecute=1\nPrivateUsers=1\nProtectHome=1", ""},
      {"User=a", "SupplementaryGroups=weft"},
      {"DynamicUser=True", "SupplementaryGroups=weft"},
      {"User=a\nSupplementaryGroups=b weft", ""},
      {"User=a\nExecStart=\nExecStart=!/bin/a", ""},
      {"User=a\nExecStart=\nExecStart=!!/bin/a", "SupplementaryGroups=weft"},
      {"NoExecPaths=/\nExecPaths=-/lib /op", "ExecPaths=/opt/weft /opt/host.so"},
      {"NoExecPaths=/opt/weft\nExecPaths=/opt", "ExecPaths=/opt/weft"},
      {"NoExecPaths=/\nNoExecPaths=", ""},
      {"NoExecPaths=/\nSystemCallFilter=read\nExecStart=\nExecStart=+/bin/a", ""},
      {"TemporaryFileSystem=/run:ro", "BindReadOnlyPaths=-/run/weft"},
      {"TemporaryFileSystem=/opt\nBindPaths=/x:/opt/weft", "BindReadOnlyPaths=/opt/host.so"},
      {"InaccessiblePaths=-%t/weft", "FAIL InaccessiblePaths"},
      {"InaccessiblePaths=/proc/kcore /run/we", ""},
      {"RootImage=/a.img", "FAIL RootImage"},
      {"RestrictAddressFamilies=AF_INET", "RestrictAddressFamilies=AF_UNIX"},
      {"RestrictAddressFamilies=none", "RestrictAddressFamilies=AF_UNIX"},
      {"RestrictAddressFamilies=~AF_UNIX", "RestrictAddressFamilies=AF_UNIX"},
      {"RestrictAddressFamilies=~AF_PACKET", ""},
      {"SystemCallFilter=~ @everything:EPERM", "SystemCallFilter=connect socket"},
      {"SystemCallFilter=~@everything\nSystemCallFilter=socket", "SystemCallFilter=connect"},
      {"SystemCallFilter=~@mount", ""},
      {"Type=oneshot", "FAIL Type"},
      {"Type=forking", "FAIL Type"},
      {"Type=forking\nPIDFile=a.pid", ""},
      {"Type=forking\nGuessMainPID=no", "FAIL Type"},
      {"AllowedCPUs=1", "FAIL AllowedCPUs"},
      {"CPUAffinity=1\nCPUQuota=50%", "WARN CPUAffinity, WARN CPUQuota"},
      {"LimitRTTIME=1s\nSlice=db.slice", "WARN LimitRTTIME, WARN Slice"},
      {"LimitRTTIME=infinity\nTasksMax=15%\nLimitNPROC=4096", ""},
      {"TasksMax=16\nLimitNPROC=1:9", "WARN TasksMax, WARN LimitNPROC"},
  };
  for (const auto& [settings, expected] : cases) EXPECT_EQ(found(settings), expected) << settings;

  const std::string allowList = found("SystemCallFilter=@network-io");
  EXPECT_TRUE(contains(allowList, " epoll_ctl "));
  EXPECT_FALSE(contains(allowList, " connect "));
  EXPECT_FALSE(contains(allowList, " futex ")) << "@default is always allowed";

  surroundings.weft = "/home/me/weft";
  EXPECT_EQ(found("ProtectHome=yes"), "FAIL ProtectHome");
  EXPECT_EQ(found("ProtectHome=tmpfs"), "BindReadOnlyPaths=/home/me/weft");
  surroundings.hasGroup = false;
  EXPECT_EQ(found("User=a"), "FAIL User");
}

TEST_F(DropIn, MountsNoFolderThatTheSocketSharesWithOthers) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"/run", "TemporaryFileSystem=/run", "FAIL TemporaryFileSystem"},
      {"/var/lib", "TemporaryFileSystem=/var", "FAIL TemporaryFileSystem"},
      {"/srv/data", "TemporaryFileSystem=/srv/data", "FAIL TemporaryFileSystem"},
      {"/tmp", "PrivateTmp=yes", "FAIL PrivateTmp"},
      {"/home/me", "ProtectHome=tmpfs", "FAIL ProtectHome"},
      {"/tmp/weft", "PrivateTmp=yes", "BindReadOnlyPaths=-/tmp/weft"},
      {"/run", "PrivateTmp=yes", ""},
  };
  for (const auto& [folder, settings, expected] : cases) {
    surroundings.socketFolder = folder;
    EXPECT_EQ(found(settings), expected) << folder;
  }
}

TEST_F(DropIn, OpensNoWayToAnArbiterThatIsNotWanted) {
  surroundings.socketFolder = "";
  EXPECT_EQ(found("RestrictAddressFamilies=AF_INET\nTemporaryFileSystem=/run\nUser=a"), "");
}

TEST_F(DropIn, AsksAboutTheProgramAsTheServicesUser) {
  surroundings.obstacleToPreloading = [](const Launch& launch) {
    return launch.path == "/bin/a" && launch.user == "a" && !launch.noNewPrivileges
               ? "it is set-user-ID; start it as its owner"
               : "";
  };
  EXPECT_EQ(found(""), "");
  EXPECT_EQ(found("User=a\nGroup=weft\nNoNewPrivileges=yes"), "");
  EXPECT_EQ(plan("User=a").obstacles.at(0).remedy, "start it as its owner");
}

TEST_F(DropIn, GivesWayToOtherFiles) {
  dropIns = {{"/etc/a.service.d/z.conf", "[Service]\nNice=1"}};
  EXPECT_EQ(found(""), "");
  dropIns[0].text = "[Service]\nExecStart=\nExecStart=/bin/b";
  EXPECT_EQ(found(""), "FAIL ExecStart");
  EXPECT_EQ(otherFileThatRunsWeft(dropIns), "");
  dropIns[0].text = "[Service]\nExecStart=-/usr/bin/weft run -- /bin/b";
  EXPECT_EQ(otherFileThatRunsWeft(dropIns), dropIns[0].path);
  dropIns = {{"/run/a.service.d/weft.conf", "[Service]\nNice=1"}};
  EXPECT_TRUE(contains(found(""), "Weft did not write it"));
}

TEST_F(DropIn, ItsFileIsOnlyEverWeftsOwn) {
  const testbed::TemporaryDirectory folder;
  const DropInFile file("a.service", folder.path());
  const std::string text = plan("").text;
  EXPECT_FALSE(file.remove());
  const mode_t mask = ::umask(077);
  file.write(text + "# old\n");
  file.write(text);
  ::umask(mask);
  EXPECT_EQ(file.read(), text);
  EXPECT_EQ(std::filesystem::status(file.path()).permissions(), std::filesystem::perms(0644));
  EXPECT_TRUE(file.remove());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));

  file.write(text);
  std::filesystem::rename(file.path(), folder.file("moved"));
  std::filesystem::create_symlink(folder.file("moved"), file.path());
  EXPECT_THROW(file.write(text), std::runtime_error);
  EXPECT_FALSE(file.remove());
  std::filesystem::remove(file.path());
  std::ofstream(file.path()) << "# Mine.\n";
  EXPECT_THROW(file.write(text), std::runtime_error);
  EXPECT_FALSE(file.remove());
  EXPECT_EQ(support::readFile(file.path()), "# Mine.\n");
}

TEST(UnitName, IsThatOfAService) {
  EXPECT_EQ(serviceName("php8.2-fpm"), "php8.2-fpm.service");
  EXPECT_EQ(serviceName("a@b\\x2dc.service"), "a@b\\x2dc.service");
  for (const char* name : {"", "../a", "a b", "@a", "a*", "a.timer", "a@.socket"}) {
    EXPECT_THROW(serviceName(name), support::UsageError) << name;
  }
  EXPECT_EQ(templateOf("a@b.c.service"), "a@.service");
  EXPECT_EQ(forShell(serviceName("a@")), "'a@*.service'");
}

}  // namespace
}  // namespace weft::cli
