// The real gdb and perf, and the trace, on whole programs.

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "cli/run_program.h"
#include "helpers/conditions.h"
#include "runtime/trace_reader.h"
#include "testbed/memcached.h"

namespace weft::test {
namespace {

const std::string kStatic = WEFT_BIN_DIR "/debuggee-static";
const std::string kShared = WEFT_BIN_DIR "/debuggee-shared";
constexpr int kWorkers = 3;

// Runs of blanks become one.
std::string squeeze(std::string text) {
  const auto areBlanks = [](char a, char b) { return a == ' ' && b == ' '; };
  text.erase(std::unique(text.begin(), text.end(), areBlanks), text.end());
  return text;
}

// The parts of `text` between empty lines.
std::vector<std::string> paragraphs(const std::string& text) {
  std::vector<std::string> found(1);
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) {
      found.emplace_back();
    } else {
      found.back() += line + "\n";
    }
  }
  return found;
}

bool hasInOrder(const std::string& text, const std::vector<std::string>& parts) {
  std::size_t position = 0;
  for (const std::string& part : parts) position = text.find(part, position);
  return position != std::string::npos;
}

// Whether these are the functions of a stack, innermost first, and it ends at a thread's entry.
bool isWholeStack(const std::string& stack, std::vector<std::string> functions) {
  functions.emplace_back("Dispatcher::threadMain");
  if (!hasInOrder(stack, functions)) return false;
  const std::string beyond =
      stack.substr(stack.find('\n', stack.rfind("Dispatcher::threadMain")) + 1);
  // Frame pointers also yield the place in Boost to which the entry would return.
  return beyond.empty() ||
         (std::ranges::count(beyond, '\n') == 1 &&
          (beyond.ends_with(" finish\n") || beyond.ends_with(" make_fcontext\n")));
}

std::string gdb(const CommandLine& target, const CommandLine& commands) {
  CommandLine command = {"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"};
  command = command + target + CommandLine{"-x", WEFT_GDB_SCRIPT};
  for (const std::string& line : commands) command = command + CommandLine{"-ex", line};
  const Finished run = runProgram(command);
  EXPECT_FALSE(contains(run.errors, "Python"));
  return squeeze(run.output + "\n" + run.errors);
}

CommandLine attachTo(pid_t pid) { return {"-p", std::to_string(pid)}; }

class Debugging : public testing::Test {
 protected:
  void SetUp() override { WEFT_REQUIRE(::geteuid() == 0, "attaching and profiling need root"); }

  // Has the command that follows start in the test's folder, where it may dump core.
  CommandLine inFolder() const {
    return {"sh", "-c", R"(cd "$0" && ulimit -c "`ulimit -Hc`" && exec "$@")", folder_.path()};
  }

  static bool coresGoToTheFolder() {
    rlimit limit{};
    ::getrlimit(RLIMIT_CORE, &limit);
    const auto pattern = support::readFile("/proc/sys/kernel/core_pattern").value_or("");
    return limit.rlim_max != 0 && pattern.starts_with("core") && pattern.find('/') == pattern.npos;
  }

  std::string dumpCore(support::ChildProcess& process) const {
    process.stop(SIGABRT, kHangTimeout);
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
      if (entry.path().filename().string().starts_with("core")) return entry.path();
    }
    throw std::runtime_error("no core was dumped");
  }

  std::unique_ptr<support::ChildProcess> holdStates(const std::string& program,
                                                    const CommandLine& environment = {}) const {
    auto process = std::make_unique<support::ChildProcess>(
        inFolder() + CommandLine{program, "states"},
        support::ChildProcess::Options{.environment = environment});
    testbed::awaitStart(*process, "debuggee", [&] { return process->output() == "ready\n"; });
    return process;
  }

  testbed::Memcached hostMemcached(const CommandLine& environment, const CommandLine& arguments,
                                   const std::string& user) const {
    return testbed::Memcached(
        {.launcher = inFolder() + CommandLine{"env"} + environment +
                     CommandLine{kWeft, "run", "--socket=none", "--min_cores=1", "--"},
         .arguments = CommandLine{"-t", std::to_string(kWorkers)} + arguments,
         .user = user,
         .reportsHostStatus = true});
  }

  const testbed::TemporaryDirectory folder_;
};

// ---- gdb ----

void expectEachState(const std::string& output) {
  for (const std::vector<std::string>& row :
       std::vector<std::vector<std::string>>{{" running 1 ", " 0 main\n"},
                                             {" parked - - 0 sleepy\\x1b[2J\n"},
                                             {" I/O on fd ", " - - 0 reader\n"},
                                             {" runnable 1 - 0 yielder\n"},
                                             {" blocked 1 - 0 waiter\n"},
                                             {" not started - - 0 unnamed-"}}) {
    EXPECT_TRUE(hasInOrder(output, row)) << row[0] << "is not in:\n" << output;
  }
}

void expectStatesAndStacks(const CommandLine& target) {
  const std::string output = gdb(target, {"weft threads", "weft backtrace", "echo \\n"});
  expectEachState(output);
  for (const std::vector<std::string>& functions : std::vector<std::vector<std::string>>{
           {"\"main\"", "keepTheCore"},
           {"\"sleepy", "#0 ", "weft::block", "waitForSignal", "parkWith (answer=", "42"},
           {"\"reader\"", "readFromPipe"},
           {"\"yielder\"", "keepYielding"},
           {"\"waiter\"", "waitForSignal"}}) {
    const auto matches = [&](const std::string& stack) { return isWholeStack(stack, functions); };
    EXPECT_TRUE(std::ranges::any_of(paragraphs(output), matches)) << functions[0] << output;
  }
}

class Linked : public Debugging, public testing::WithParamInterface<bool> {
 protected:
  const std::string program_ = GetParam() ? kShared : kStatic;
};
INSTANTIATE_TEST_SUITE_P(Gdb, Linked, testing::Bool(),
                         [](const auto& test) { return test.param ? "shared" : "static"; });

TEST_P(Linked, ShowsEachThreadLiveAndInACoreFile) {
  const auto process = holdStates(program_);
  expectStatesAndStacks(attachTo(process->pid()));
  WEFT_REQUIRE(coresGoToTheFolder(), "kernel.core_pattern must be a plain name, such as core");
  expectStatesAndStacks({program_, dumpCore(*process)});
}

TEST_F(Debugging, GdbWritesACoreFileThatHasTheStacks) {
  const std::string core = folder_.file("snapshot");
  gdb(attachTo(holdStates(kStatic)->pid()), {"weft gcore " + core});
  expectStatesAndStacks({kStatic, core});
}

TEST_F(Debugging, GdbListsTheThreadsOfAStrippedProgram) {
  const std::string stripped = folder_.file("stripped");
  ASSERT_EQ(runProgram({"strip", "-o", stripped, kStatic}).status, 0);
  expectEachState(gdb(attachTo(holdStates(stripped)->pid()), {"weft threads"}));
}

TEST_F(Debugging, GdbReadsAFrameRefusesMistakesAndKeepsItsOwnStack) {
  const auto process = holdStates(kStatic);
  const std::string inEachParkedFrame =
      "python [gdb.execute(f'weft frame {t.id} {n} info args') for t in user_threads([]) "
      "if t.state == 'parked' for n in range(backtrace(t).count('\\n'))]";
  const std::string output =
      gdb(attachTo(process->pid()), {inEachParkedFrame, "weft frame 1 999", "weft backtrace 999",
                                     "weft frame", "echo own:\\n", "backtrace"});
  EXPECT_TRUE(contains(output, "answer = 42\n"));
  EXPECT_TRUE(contains(output, "There is no user thread 999"));
  EXPECT_TRUE(contains(output, "Usage: weft frame"));
  EXPECT_TRUE(hasInOrder(output, {"own:\n", "weft::join", " main ("})) << output;
  EXPECT_TRUE(contains(gdb({kStatic}, {"weft threads"}), "There is no process"));
}

TEST_F(Debugging, GdbShowsTheWorkersOfMemcachedLiveAndInACoreFile) {
  auto server = hostMemcached({}, {}, "root");
  const auto countWaitingWorkers = [](const CommandLine& target) {
    return std::ranges::count_if(
        paragraphs(gdb(target, {"weft backtrace"})), [](const std::string& stack) {
          return hasInOrder(stack, {"(I/O)", "awaitReadiness", "event_base_loop", "runWorker"});
        });
  };
  // A worker that has just been woken, or has returned to its own kernel thread for a lock, is not
  // waiting.
  EXPECT_TRUE(eventually([&] { return countWaitingWorkers(attachTo(server.pid())) >= kWorkers; }));
  WEFT_REQUIRE(coresGoToTheFolder(), "kernel.core_pattern must be a plain name, such as core");
  const auto program =
      std::filesystem::read_symlink("/proc/" + std::to_string(server.pid()) + "/exe");
  EXPECT_GE(countWaitingWorkers({program, dumpCore(server.process())}), 1);
}

// ---- perf ----

class CallGraph : public Debugging, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Perf, CallGraph, testing::Values("fp", "dwarf"),
                         [](const auto& test) { return test.param; });

TEST_P(CallGraph, StacksReachFromTheUsersFunctionAndTheRuntimeToTheThreadsEntry) {
  const std::string data = folder_.file("perf.data");
  const Finished record = runProgram(
      {"perf", "record", "--no-buildid-cache", "--event=cpu-clock:u", "--freq=2000",
       "--mmap-pages=2048", "--call-graph=" + GetParam(), "--output=" + data, kShared, "work"});
  ASSERT_EQ(record.status, 0) << record.errors;
  const Finished script =
      runProgram({"perf", "script", "--no-inline", "--fields=ip,sym", "--input=" + data});

  for (const std::string function : {"innerWork", "weft::yield"}) {
    int samples = 0;
    int whole = 0;
    for (const std::string& stack : paragraphs(script.output)) {
      if (!stack.substr(0, stack.find('\n')).ends_with(" " + function)) continue;
      EXPECT_FALSE(contains(stack, "[unknown]")) << stack;
      ++samples;
      whole += isWholeStack(stack, {"innerWork", "outerWork"}) ? 1 : 0;
    }
    // In any program, perf loses callers in a function's first and last instructions.
    EXPECT_GT(whole, samples / 3) << function << script.output << script.errors;
  }
}

// ---- The trace ----

TEST_F(Debugging, MemcachedIsTracedAfterItDetachesAndDropsItsRightsUntilItIsKilled) {
  // The path is relative, and leads to a folder that the server's user may not enter.
  const std::string path = folder_.file("trace");
  pid_t pid = 0;
  {
    const auto server = hostMemcached({"WEFT_TRACE=trace"}, {"-d"}, "nobody");
    pid = server.pid();
    EXPECT_TRUE(eventually([&] {
      server.ask("version");
      return std::ranges::count(Trace(path).named("unnamed-"), 1, &Slice::depth) > 10;
    }));
  }
  const Trace trace(path);
  EXPECT_EQ(trace.pid, pid);
  EXPECT_FALSE(trace.named("granted").empty());
  EXPECT_GT(trace.named("unnamed-").size(), 10);
}

TEST_F(Debugging, WeftRunNamesATraceThatCannotBeWritten) {
  const Finished run = runProgram({kWeft, "run", "--socket=none", "--", "true"},
                                  {"WEFT_TRACE=" + folder_.file("absent/trace")});
  EXPECT_TRUE(failedWith(run, 0, "WEFT_TRACE: cannot write"));
}

TEST_F(Debugging, ASecondProcessLeavesATraceAlone) {
  const std::string path = folder_.file("trace");
  const auto first = holdStates(kStatic, {"WEFT_TRACE=" + path});
  const auto second = holdStates(kStatic, {"WEFT_TRACE=" + path});
  EXPECT_TRUE(contains(second->errors(), "another process is writing"));
  EXPECT_EQ(Trace(path).pid, first->pid());
}

TEST_F(Debugging, ASetIdProgramIgnoresTheTraceVariable) {
  struct statvfs mount {};
  ::statvfs(folder_.path().c_str(), &mount);
  WEFT_REQUIRE((mount.f_flag & ST_NOSUID) == 0, "the temporary folder is mounted nosuid");
  const std::string copy = folder_.file("set-id");
  std::filesystem::copy_file(kStatic, copy);
  ASSERT_EQ(::chown(copy.c_str(), 0, ::getgid() + 1), 0);
  ASSERT_EQ(::chmod(copy.c_str(), 02750), 0);
  holdStates(copy, {"WEFT_TRACE=" + folder_.file("trace")});
  EXPECT_FALSE(std::filesystem::exists(folder_.file("trace")));
}

}  // namespace
}  // namespace weft::test
