#include "rig.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <fstream>
#include <utility>

#include "support/files.h"
#include "support/program_location.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

// As RestrictRealtime= does. Real-time group scheduling refuses with the same error.
void refuseRealTime() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setscheduler, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{std::size(rules), rules};
  ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

}  // namespace

std::string program(const std::string& name) { return support::besideThisProgram(name); }

void writeText(const std::string& path, const std::string& text) {
  EXPECT_TRUE(std::ofstream(path) << text << std::flush) << "cannot write " << path;
}

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos)
         << "looking for '" << part << "' in: " << text;
}

std::string cpusetOf(pid_t tid) {
  const auto text = support::readFile("/proc/" + std::to_string(tid) + "/cgroup").value_or("");
  auto line = text.find(":cpuset:");
  if (line == std::string::npos) line = text.find("0::");
  const auto start = text.find('/', line);
  return start == std::string::npos ? "" : text.substr(start, text.find('\n', start) - start);
}

int realTimePriorityOf(pid_t tid) {
  sched_param now{};
  const bool raised = ::sched_getscheduler(tid) == (SCHED_FIFO | SCHED_RESET_ON_FORK);
  return raised && ::sched_getparam(tid, &now) == 0 ? now.sched_priority : 0;
}

bool getsWindows(pid_t tid) {
  // More than a holder gets before the guard has measured it.
  constexpr int kWindows = 20;
  int seen = 0;
  bool wasRealTime = false;
  return eventually(
      [&] {
        const bool now = isRealTime(tid);
        seen += std::exchange(wasRealTime, now) && !now ? 1 : 0;
        return seen >= kWindows && now;
      },
      60s);
}

std::optional<Status> statusAt(const std::string& socket) {
  try {
    return queryStatus(socket);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

Probe::Probe(const Board::Setup& setup)
    : board_(new(mapBoard(directory_.file("board"))) Board{.setup = setup}) {
  // systemd may start it as another user.
  ::chmod(directory_.path().c_str(), 0711);
  ::chmod(directory_.file("board").c_str(), 0666);
}

Probe::~Probe() { ::munmap(board_, sizeof(Board)); }

void Probe::ask(const CoreRequest& request) {
  board_->request = request;
  ++board_->requests;
}

void Probe::ask(std::uint32_t cores, int priority) {
  CoreRequest request;
  request.coresByPriority[priority] = cores;
  ask(request);
}

CpuList Probe::cores() const {
  std::multiset<int> cpus;
  for (const auto& thread : board_->threads) cpus.insert(thread.granted);
  return {cpus.upper_bound(-1), cpus.end()};
}

bool Probe::getsOnly(const CpuList& cpus) const {
  const auto inPlace = [](const Board::Thread& thread) {
    const int cpu = thread.granted;
    return cpu < 0 || (thread.runsOn == cpu && getAffinity(thread.tid) == CpuList{cpu});
  };
  return eventually([&] {
    return cores() == cpus && std::all_of(board_->threads.begin(), board_->threads.end(), inPlace);
  });
}

std::uint64_t Probe::misplaced() const {
  std::uint64_t turns = 0;
  for (const auto& thread : board_->threads) turns += thread.misplaced;
  return turns;
}

CpuList Probe::watchBatchJob() const {
  const auto awaitLaps = [&](int laps) {
    for (int index = 0; index < board_->setup.threads; ++index) {
      const auto& count = board_->threads[index].laps;
      const auto target = count + laps;
      EXPECT_TRUE(eventually([&] { return count >= target; })) << "the batch job has stalled";
    }
  };
  const bool rested = board_->rests.exchange(false);
  // A thread may be about to note where it was a while ago.
  awaitLaps(1);
  for (auto& cpu : board_->visited) cpu = false;
  awaitLaps(2);
  board_->rests = rested;
  CpuList cpus;
  for (int cpu = 0; cpu < Board::kMostCpus; ++cpu) {
    if (board_->visited[cpu]) cpus.push_back(cpu);
  }
  return cpus;
}

std::set<long> Tripwire::changes() {
  return {
      SYS_write, SYS_pwrite64, SYS_sendmsg, SYS_futex,  SYS_mkdirat, SYS_unlinkat, SYS_renameat2,
#ifdef SYS_mkdir
      SYS_mkdir, SYS_rmdir,    SYS_unlink,  SYS_rename,
#endif
  };
}

Tripwire::Tripwire(pid_t pid, int step, std::set<long> calls)
    : pid_(pid), tracer_([this, step, calls = std::move(calls)] {
        trace(step, calls);
        over_ = true;
      }) {
  EXPECT_TRUE(eventually([&] { return armed_ || over_; }) && armed_) << "cannot trace " << pid;
}

Tripwire::~Tripwire() {
  leaving_ = true;
  // Harmless, but it stops a traced process.
  if (!over_) ::kill(pid_, SIGWINCH);
  tracer_.join();
}

// When this thread ends, the kernel lets go of the process.
void Tripwire::trace(int step, const std::set<long>& calls) {
  if (::ptrace(PTRACE_SEIZE, pid_, 0, PTRACE_O_TRACESYSGOOD) != 0) return;
  ::ptrace(PTRACE_INTERRUPT, pid_, 0, 0);
  for (;;) {
    siginfo_t stop{};
    ::waitid(P_PID, pid_, &stop, WEXITED | WSTOPPED | WNOWAIT);
    if (stop.si_code != CLD_TRAPPED || leaving_) return;
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, pid_, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY && calls.contains(static_cast<long>(call.entry.nr)) &&
        step-- == 0) {
      ::kill(pid_, SIGKILL);
      fired_ = true;
      return;
    }
    ::ptrace(PTRACE_SYSCALL, pid_, 0, stop.si_status < NSIG ? stop.si_status : 0);
    armed_ = true;
  }
}

ScopeTest::Child::Child(const ScopeTest& test, const Board::Setup& setup,
                        const CommandLine& launcher)
    : Probe(setup),
      process((setup.batch ? CommandLine{program("weft"), "batch", "--socket=" + test.socket, "--"}
                           : CommandLine{}) +
              launcher + command() + CommandLine{test.socket}) {
  EXPECT_TRUE(setup.insists || eventually([&] { return (*this)->pid != 0 || process.wait({}); }));
}

void ScopeTest::SetUp() {
  WEFT_REQUIRE(::geteuid() == 0, "cpusets take root");
  const std::string v1 = "/sys/fs/cgroup/cpuset";
  const bool isV1 = exists(v1 + "/tasks");
  const std::string root = isV1 ? v1 : "/sys/fs/cgroup";
  const auto cpus =
      support::readFile(root + (isV1 ? "/cpuset.effective_cpus" : "/cpuset.cpus.effective"));
  WEFT_REQUIRE(cpus && ::access(root.c_str(), W_OK) == 0, "there are no cpusets to write");
  all = support::parseCpuList(*cpus).value();
  WEFT_REQUIRE(all.size() >= 2 && getAffinity() == all, "it takes two CPUs, and the use of all");
  core = {all.back()};
  reserved = without(all, core);
  scopeFolder = root + "/" + scope;
  ::chmod(directory.path().c_str(), 0711);
  configure("");
  start();
}

void ScopeTest::TearDown() {
  if (!arbiter) return;
  stop();
  if (HasFailure()) {
    std::fputs(arbiter->errors().c_str(), stderr);
    ChildProcess(arbiterCommand() + CommandLine{"--restore"}).wait(20s);
  }
}

CommandLine ScopeTest::arbiterCommand() const {
  return CommandLine{program("weft-arbiter"), "--scope=" + scope, "--socket=" + socket,
                     "--config=" + configFile} +
         moreFlags;
}

void ScopeTest::configure(const std::string& settings) const {
  writeText(configFile, "reserved_cpus = '" + support::formatCpuList(reserved) + "'\n" + settings);
}

void ScopeTest::start(const ChildProcess::Options& options) {
  arbiter.emplace(arbiterCommand(), options);
  testbed::awaitStart(*arbiter, "the arbiter", [&] { return statusAt(socket).has_value(); });
}

void ScopeTest::reload(const std::string& settings, const std::string& answer) {
  configure(settings);
  const auto logged = arbiter->errors().size();
  arbiter->signal(SIGHUP);
  EXPECT_TRUE(eventually([&] { return mentions(arbiter->errors().substr(logged), answer); }));
}

void ScopeTest::stop() {
  EXPECT_EQ(arbiter->stop(), 0);
  for (const std::string& path : {scopeFolder, socket, "/run/weft-scope-" + scope}) {
    EXPECT_FALSE(exists(path)) << path;
  }
}

void ScopeTest::expectService() const {
  Child app(*this);
  app.ask(1, 0);
  EXPECT_TRUE(app.getsOnly(core)) << app.process.errors();
}

pid_t ScopeTest::guard() const {
  const std::string pid = std::to_string(arbiter->pid());
  const auto children = support::readFile("/proc/" + pid + "/task/" + pid + "/children");
  return children.value_or("").empty() ? 0 : std::stoi(*children);
}

void RealTimeTest::SetUp() {
  ScopeTest::SetUp();
  if (IsSkipped() || HasFatalFailure()) return;
  WEFT_REQUIRE(ChildProcess({"chrt", "--fifo", "3", "true"}).wait(20s) == 0,
               "it takes real-time scheduling");
}

void RealTimeTest::restartWithoutRealTime() {
  stop();
  start({.beforeExec = refuseRealTime});
}

bool RealTimeTest::becomesOrdinary(pid_t tid) {
  return eventually([&] { return ::sched_getscheduler(tid) == SCHED_OTHER; });
}

}  // namespace weft::arbiter
