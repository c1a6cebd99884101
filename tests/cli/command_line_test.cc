// What `weft` and `weft-bench` do without an arbiter.

#include <filesystem>
#include <fstream>

#include "run_program.h"
#include "support/cpu_list.h"
#include "testbed/temporary_directory.h"

namespace weft::test {
namespace {

TEST(CommandLine, HelpListsCommandsAndTheirOwnFlags) {
  const auto overview = runProgram({kWeft, "--help"});
  EXPECT_EQ(overview.status, 0);
  for (const std::string name : {"run", "batch", "status", "top", "metrics", "doctor", "demo"}) {
    EXPECT_TRUE(contains(overview.output, "\n  " + name + " "));
  }
  const auto help = runProgram({kWeft, "run", "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_TRUE(contains(help.output, "--max_cores=N"));
  EXPECT_FALSE(contains(help.output, "--json"));
  EXPECT_EQ(runProgram({kWeft, "help", "run"}).output, help.output);
  EXPECT_TRUE(contains(runProgram({kWeftBench, "--help"}).output, "colocation"));
  EXPECT_TRUE(runProgram({kWeft, "--version"}).output.starts_with("weft "));
}

TEST(CommandLine, SetGivesNoDefaultsForTheSettingsThatItKeeps) {
  const std::string help = runProgram({kWeft, "set", "--help"}).output;
  const std::string settings = help.substr(help.find("--min_cores=N"));
  EXPECT_TRUE(contains(settings, "--mode=MODE"));
  EXPECT_FALSE(contains(settings, "default"));
}

TEST(CommandLine, EachMistakeGetsOneLineAndStatus2) {
  const std::pair<CommandLine, const char*> mistakes[] = {
      {{kWeft}, "no command given"},
      {{kWeft, "walk"}, "unknown command 'walk'"},
      {{kWeft, "two\nlines\033"}, "two\\x0alines\\x1b"},
      {{kWeft, "run"}, "no command to run"},
      {{kWeft, "batch", "--"}, "no command to run"},
      {{kWeft, "run", "--fast", "--", "true"}, "unknown flag --fast"},
      {{kWeft, "run", "--json", "--", "true"}, "unknown flag --json"},
      {{kWeft, "run", "--flagfile=x", "--", "true"}, "unknown flag --flagfile"},
      {{kWeft, "run", "--socket", "--", "true"}, "--socket needs a value"},
      {{kWeft, "run", "--socket=", "--", "true"}, "--socket needs a value"},
      {{kWeft, "run", "--max_cores=many", "--", "true"}, "bad value 'many'"},
      {{kWeft, "run", "--min_cores=-1", "--", "true"}, "out of range"},
      {{kWeft, "run", "--priority=8", "--", "true"}, "give 0 to 7"},
      {{kWeft, "run", "--min_cores=2", "--max_cores=1", "--", "true"}, "above --max_cores"},
      {{kWeft, "run", "--mode=fast", "--", "true"}, "give --mode=auto, dedicated or lend"},
      {{kWeft, "run", "--mode=auto", "--lend", "--", "true"}, "disagree"},
      {{kWeft, "run", "--hold_writes=1", "--", "true"}, "give auto, always or never"},
      {{kWeft, "enable"}, "no UNIT; write weft enable UNIT [flags]"},
      {{kWeft, "enable", "a", "b"}, "unexpected argument 'b'"},
      {{kWeft, "enable", "a", "--priority=8"}, "give 0 to 7"},
      {{kWeft, "enable", "a", "--refresh", "--lend"}, "keeps the flags"},
      {{kWeft, "enable", "a", "--socket=here"}, "a full path"},
      {{kWeft, "disable", "a.socket"}, "is not a service"},
      {{kWeft, "set", "redis"}, "nothing to set"},
      {{kWeft, "set", "redis", "--mode=fast"}, "give --mode=auto, dedicated or lend"},
      {{kWeft, "set", "redis", "--priority=8"}, "give 0 to 7"},
      {{kWeft, "off", "redis"}, "only an arbiter can change a server"},
      {{kWeft, "run", "--require_arbiter", "--", "true"}, "give --socket=PATH"},
      {{kWeft, "status", "now"}, "unexpected argument 'now'"},
      {{kWeft, "status"}, "only an arbiter has a status"},
      {{kWeft, "top"}, "only an arbiter has a status"},
      {{kWeft, "top", "--interval=0"}, "give 0.1 to 3600"},
      {{kWeft, "top", "--count=0"}, "out of range"},
      {{kWeft, "metrics"}, "only an arbiter has a status"},
      {{kWeft, "metrics", "--address=9100"}, "an IP address and a port"},
      {{kWeft, "metrics", "--address=127.0.0.1:65536"}, "an IP address and a port"},
      {{kWeft, "metrics", "--address=127.0.0.1:0,127.0.0.1:0"}, "an IP address and a port"},
      {{kWeftBench}, "no experiment given"},
      {{kWeftBench, "nothing"}, "unknown experiment 'nothing'"},
      {{kWeftBench, "colocation", "--rounds=0"}, "out of range"},
      {{kWeftBench, "colocation", "--job=sums"}, "there is no job 'sums'"},
      {{kWeftBench, "colocation", "--rate=nan"}, "out of range"},
  };
  for (const auto& [command, cause] : mistakes) {
    EXPECT_TRUE(failedWith(runProgram(command, {"WEFT_SOCKET=none"}), 2, cause)) << cause;
  }
}

TEST(CommandLine, ACommandThatCannotRunGetsAShellsStatus) {
  const testbed::TemporaryDirectory directory;
  std::ofstream(directory.file("text")) << "not a program";
  for (const std::string subcommand : {"run", "batch"}) {
    const auto run = [&](const std::string& command) {
      return runProgram({kWeft, subcommand, "--socket=none", "--", command});
    };
    EXPECT_TRUE(failedWith(run("weft-no-such-program"), 127, "'weft-no-such-program': not found"));
    EXPECT_TRUE(failedWith(run(directory.file("text")), 126, "Permission denied"));
    EXPECT_TRUE(failedWith(run(directory.path()), 126, "Is a directory"));
  }
}

TEST(CommandLine, RunCanGiveTheServerAnotherName) {
  const auto run = runProgram(
      {kWeft, "run", "--socket=none", "--argv0=a name", "--", "cat", "/proc/self/cmdline"});
  EXPECT_STREQ(run.output.c_str(), "a name");
}

TEST(CommandLine, HoldWritesOverridesItsVariableOnlyIfItIsGiven) {
  const auto valueAfter = [](const std::string& flag) {
    return runProgram({kWeft, "run", "--socket=none", flag, "printenv", "WEFT_HOLD_WRITES"},
                      {"WEFT_HOLD_WRITES=never"})
        .output;
  };
  EXPECT_EQ(valueAfter("--hold_writes=Always"), "always\n");
  EXPECT_EQ(valueAfter("--hold_writes=auto"), "auto\n");
  EXPECT_EQ(valueAfter("--"), "never\n");
}

TEST(CommandLine, ANamedSocketMustAnswer) {
  const testbed::TemporaryDirectory directory;
  const auto socket = directory.file("absent.sock");
  for (const CommandLine& rest :
       {CommandLine{"run", "--require_arbiter", "true"}, {"batch", "true"}, {"status"}}) {
    auto command = CommandLine{kWeft} + rest;
    EXPECT_TRUE(failedWith(runProgram(command, {"WEFT_SOCKET=" + socket}), 1, socket));
    command.insert(command.begin() + 2, "--socket=" + socket);
    EXPECT_TRUE(failedWith(runProgram(command, {"WEFT_SOCKET=none"}), 1, socket));
  }
}

TEST(Run, GoesOnWithoutTheArbiterAndSaysSoOnce) {
  const testbed::TemporaryDirectory directory;
  const auto socket = directory.file("absent.sock");
  EXPECT_TRUE(failedWith(runProgram({kWeft, "run", "--socket=" + socket, "sh", "-c", "exit 7"}), 7,
                         "own kernel threads: no arbiter answers at " + socket));
}

TEST(Run, NamesABadVariableAndRunsTheCommandUnhosted) {
  const CommandLine command = {"sh", "-c", "exit 7$LD_PRELOAD"};
  EXPECT_TRUE(failedWith(runProgram(CommandLine{kWeft, "run", "--socket=none"} + command,
                                    {"WEFT_MAX_CORES=abc", "LD_PRELOAD="}),
                         7, "WEFT_MAX_CORES is \"abc\""));
}

TEST(Run, ALauncherThatClearsTheEnvironmentKeepsTheSettings) {
  const CommandLine run = {kWeft, "run", "--socket=none", "--priority=1", "env"};
  const auto cleared = runProgram(run + CommandLine{"-i", "OWN=1", "/usr/bin/env"});
  for (const auto* setting : {"OWN=1\n", "WEFT_PRIORITY=1\n", "/libweft-host.so\n"}) {
    EXPECT_TRUE(contains(cleared.output, setting));
  }
  EXPECT_FALSE(contains(cleared.output, "PATH="));
  EXPECT_FALSE(
      contains(runProgram(run + CommandLine{"-u", "LD_PRELOAD", "env"}).output, "PRELOAD"));
}

TEST(Run, ALauncherThatPreloadsALibraryOfItsOwnKeepsWefts) {
  const CommandLine run = {kWeft, "run", "--socket=none"};
  for (const CommandLine& launcher : {CommandLine{"env", "LD_PRELOAD=libm.so.6"},
                                      {"env", "-i", "LD_PRELOAD=libm.so.6"},
                                      {"sh", "-c", "export LD_PRELOAD=libm.so.6; $0 $1"}}) {
    const auto shown = runProgram(run + launcher + CommandLine{"/usr/bin/printenv", "LD_PRELOAD"});
    EXPECT_TRUE(shown.output.ends_with("/libweft-host.so:libm.so.6\n")) << shown.output;
  }
}

TEST(CommandLine, RunAndBatchBecomeTheirCommand) {
  for (const std::string subcommand : {"run", "batch"}) {
    const auto shell = runProgram(
        {kWeft, subcommand, "--socket", "none", "sh", "-c", "echo $$ $0; exit 7", "--help"});
    EXPECT_EQ(shell.status, 7);
    EXPECT_EQ(shell.output, std::to_string(shell.pid) + " --help\n");
    EXPECT_EQ(shell.errors, "");
  }
}

TEST(Run, PassesOnTheFlagsThatAreGivenAndKeepsOtherSettings) {
  const auto run = runProgram(
      {kWeft, "run", "--socket=none", "--max_cores=3", "--priority=0", "--", "env"},
      {"WEFT_MIN_CORES=1", "WEFT_MAX_CORES=9", "WEFT_RUN_KEEPER=5:6", "LD_PRELOAD=libm.so.6"});
  EXPECT_EQ(run.status, 0) << run.errors;
  for (const auto* setting : {"WEFT_SOCKET=none\n", "WEFT_MIN_CORES=1\n", "WEFT_MAX_CORES=3\n",
                              "WEFT_PRIORITY=0\n", "/lib/weft/libweft-host.so:libm.so.6\n"}) {
    EXPECT_TRUE(contains(run.output, setting));
  }
  EXPECT_FALSE(contains(run.output, "WEFT_RUN_KEEPER"));
}

TEST(Run, AFlagForTheModeOverridesTheEnvironment) {
  for (const auto& [flag, mode] : {std::pair{"--mode=Auto", "auto\n"},
                                   {"--mode=dedicated", "dedicated\n"},
                                   {"--lend", "lend\n"},
                                   {"--lend=false", "dedicated\n"},
                                   {"--priority=1", "lend\n"}}) {
    const auto run = runProgram(
        {kWeft, "run", "--socket=none", flag, "--", "printenv", "WEFT_MODE"}, {"WEFT_MODE=lend"});
    EXPECT_EQ(run.output, mode) << flag;
  }
}

TEST(Run, RunsTheCommandWithoutALibraryThatItCannotPreload) {
  namespace fs = std::filesystem;
  const testbed::TemporaryDirectory directory;
  const auto prefix = fs::path(directory.path()) / "a b";
  fs::create_directories(prefix / "bin");
  fs::copy(kWeft, prefix / "bin");
  const CommandLine command = {prefix / "bin/weft", "run", "--socket=none", "true"};
  EXPECT_TRUE(failedWith(runProgram(command), 0, "reinstall Weft"));

  fs::create_directory_symlink(WEFT_BIN_DIR "/../lib", prefix / "lib");
  EXPECT_TRUE(failedWith(runProgram(command), 0, "without spaces"));
}

TEST(Run, WarnsOfAStaticProgramAndRunsItAllTheSame) {
  const std::string program = WEFT_BIN_DIR "/static_program";
  const CommandLine run = {kWeft, "run", "--socket=none"};
  for (const CommandLine& command : {CommandLine{program},
                                     {"sh", "-c", "exec $0", program},
                                     {"env", "PATH=" WEFT_BIN_DIR, "static_program"}}) {
    EXPECT_TRUE(failedWith(runProgram(run + command), 5, "runtime: it is statically linked"));
  }
}

TEST(Run, WarnsOfACommandThatEndsWithoutHavingRunOnTheRuntime) {
  const CommandLine run = {kWeft, "run", "--socket=none"};
  for (const CommandLine& command : {CommandLine{"true"}, {"sleep", "0"}, {"sh", "-c", ":"}}) {
    EXPECT_TRUE(failedWith(runProgram(run + command), 0, "never ran on the runtime"));
  }
  // The child may have been the server.
  EXPECT_EQ(runProgram(run + CommandLine{"sh", "-c", "sleep 0; :"}).errors, "");
}

TEST(Demo, SaysWhatItLacks) {
  const auto cpu = std::to_string(support::getAffinity()[0]);
  EXPECT_TRUE(failedWith(runProgram({"taskset", "-c", cpu, kWeft, "demo"}), 1, "takes 2 CPUs"));
  const testbed::TemporaryDirectory empty;
  EXPECT_TRUE(failedWith(runProgram({kWeft, "demo"}, {"PATH=" + empty.path()}), 127, "memcached"));
}

}  // namespace
}  // namespace weft::test
