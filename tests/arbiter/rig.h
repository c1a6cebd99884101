// What the tests of a running arbiter share, on this machine and in the guest.
#pragma once

#include <gtest/gtest.h>

#include <set>
#include <thread>

#include "arbiter/control.h"
#include "board.h"
#include "daemon/decide/cpu_math.h"
#include "helpers/conditions.h"
#include "testbed/programs.h"
#include "testbed/temporary_directory.h"

namespace weft::arbiter {

using namespace std::chrono_literals;
using testbed::CommandLine;
using testbed::operator+;
using support::ChildProcess;
using support::getAffinity;
using test::eventually;

inline const CoreRequest kOneLentCore{.coresByPriority = {0, 0, 0, 0, 1}, .lend = true};

std::string program(const std::string& name);
void writeText(const std::string& path, const std::string& text);
testing::AssertionResult mentions(const std::string& text, const std::string& part);
// The cpuset that a thread is in.
std::string cpusetOf(pid_t tid);
// The SCHED_FIFO priority of a thread that the arbiter has raised; else 0.
int realTimePriorityOf(pid_t tid);
inline bool isRealTime(pid_t tid) { return realTimePriorityOf(tid) > 0; }
// True once the thread has been real-time, then ordinary, and so on several times over.
bool getsWindows(pid_t tid);
// Nothing while no arbiter answers.
std::optional<Status> statusAt(const std::string& socket);

// The test's side of a board.
class Probe {
 public:
  explicit Probe(const Board::Setup& setup);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe();

  CommandLine command() const { return {program("arbiter_probe"), directory_.file("board")}; }
  Board* operator->() const { return board_; }

  void ask(const CoreRequest& request);
  void ask(std::uint32_t cores, int priority = kDefaultPriority);

  // The cores that its threads believe they have.
  CpuList cores() const;
  // True once it has just these cores, and the kernel confines a thread to each.
  bool getsOnly(const CpuList& cpus) const;
  std::uint64_t misplaced() const;

  // Where a batch job runs from now until each of its threads has tried every CPU.
  CpuList watchBatchJob() const;

 private:
  testbed::TemporaryDirectory directory_;
  Board* board_;
};

// Kills a process with SIGKILL as it enters the `step`th, counted from 0, of some system calls.
class Tripwire {
 public:
  // The calls by which the arbiter changes anything outside itself.
  static std::set<long> changes();

  // The process must not be waited for while this object lives.
  Tripwire(pid_t pid, int step, std::set<long> calls = changes());
  ~Tripwire();

  bool fired() const { return fired_; }
  // Fired, or the process has ended by itself.
  bool over() const { return over_; }

 private:
  void trace(int step, const std::set<long>& calls);

  const pid_t pid_;
  std::atomic<bool> armed_ = false, fired_ = false, over_ = false, leaving_ = false;
  std::thread tracer_;
};

// An arbiter in a scope of its own that has one core to grant, however many the machine has.
class ScopeTest : public testing::Test {
 protected:
  // A probe that is a child of the test.
  struct Child : Probe {
    Child(const ScopeTest& test, const Board::Setup& setup = {}, const CommandLine& launcher = {});
    ChildProcess process;
  };

  // Needs no entry in /etc/passwd.
  static constexpr uid_t kUser = 64001;

  void SetUp() override;
  void TearDown() override;

  CommandLine arbiterCommand() const;
  void configure(const std::string& settings) const;
  void start(const ChildProcess::Options& options = {});
  // Sends SIGHUP, and waits for `answer` in the log.
  void reload(const std::string& settings, const std::string& answer = "reloaded");
  // Stops the arbiter, and expects it to leave nothing behind.
  void stop();
  Status status() const { return queryStatus(socket); }
  // The arbiter's guard process, or 0.
  pid_t guard() const;
  // Expects a new application to get the core.
  void expectService() const;

  testbed::TemporaryDirectory directory;
  const std::string scope = "weft-test-" + std::to_string(::getpid());
  const std::string socket = directory.file("socket");
  const std::string configFile = directory.file("arbiter.toml");
  // For the arbiter. Set them before SetUp().
  CommandLine moreFlags;
  std::string scopeFolder;
  CpuList all, reserved, core;
  std::optional<ChildProcess> arbiter;
};

// A ScopeTest that needs real-time scheduling.
class RealTimeTest : public ScopeTest {
 protected:
  void SetUp() override;

  // Starts the arbiter again, with the kernel refusing it real-time priority.
  void restartWithoutRealTime();
  static bool becomesOrdinary(pid_t tid);
};

}  // namespace weft::arbiter
