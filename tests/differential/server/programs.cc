// Scenes in which a worker starts a process. A child prints to the record itself, while the
// director waits.
#include <sched.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>

#include "catcher.h"
#include "exec_family.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

// Returns the child's pid, or 0 if it has waited for the child itself.
using Start = std::function<pid_t(const Description&)>;

void noteStatusOf(pid_t child) {
  int status = 0;
  require(::waitpid(child, &status, 0) == child, "waitpid");
  noteResult("status", status);
}

// The starter has a mask of its own, and another worker may be the one that waits for the child.
void startChild(Stage& stage, const Start& start) {
  const Description description;
  const int blocked = stage.choose(2) == 0 ? SIGUSR2 : SIGRTMIN + 2;
  stage.first.run([&] { changeMask(SIG_BLOCK, blocked); });
  pid_t child = 0;
  stage.first.run([&] {
    child = start(description);
    require(child >= 0, "starting a child");
    noteText("starter's mask", textOf(currentMask()));
  });
  Worker& waiter = stage.choose(2) == 0 ? stage.first : stage.second;
  if (child != 0) waiter.run([&] { noteStatusOf(child); });
  stage.first.run([&] { changeMask(SIG_UNBLOCK, blocked); });
}

pid_t forkAndExecute(const Exec& exec, const Description& description) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(exec.call(description));
  return child;
}

pid_t vforkAndExecute(const Exec& exec, const Description& description) {
  // bugprone-unsafe-functions)
  const pid_t child = ::vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) ::_exit(exec.call(description));
  // bugprone-unsafe-functions)
  return child;
}

int executeInChild(void* argument) {
  const auto& description = *static_cast<const Description*>(argument);
  return ::execv(description.path.c_str(), description.arguments.data());
}

pid_t spawn(decltype(::posix_spawn)* call, const Description& description) {
  pid_t child = -1;
  noteError("spawn", call(&child, description.path.c_str(), nullptr, nullptr,
                          description.arguments.data(), description.environment.data()));
  return child;
}

std::string commandFor(const Description& description) {
  return "exec '" + description.path + "' " + kDescribeFlag;
}

// The child of a fork goes on as a server itself.
pid_t forkServer(const Description& /*description*/) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  noteFact("its thread's id is its pid", ::gettid() == ::getpid());
  describeProcess();
  const support::FileDescriptor epoll(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{};
  for (int round = 0; round < 3; ++round)
    noteResult("epoll_wait", ::epoll_wait(epoll.get(), &event, 1, 1));
  {
    const Catcher catcher(SIGUSR1);
    ::raise(SIGUSR1);
    noteResult("handled", catcher.count());
  }
  printNotes();
  ::_exit(7);
}

void failToExecute(Stage& stage, const Exec& exec) {
  Description description;
  description.path = "/nonexistent/program";
  stage.first.run([&] {
    noteResult("in the worker itself", exec.call(description));
    noteText("mask", textOf(currentMask()));
  });
  stage.first.run([&] { noteStatusOf(vforkAndExecute(exec, description)); });
}

// The child ends only when the second worker lets it.
void awaitChild(Stage& stage, const std::function<pid_t(pid_t, int*)>& wait) {
  const Channel channel;
  pid_t child = 0;
  stage.first.run([&] {
    child = ::fork();
    if (child == 0) ::_exit(static_cast<int>(channel.receive()));
  });
  int status = 0;
  stage.blockAndRelease([&] { noteFact("it was the child", wait(child, &status) == child); },
                        [&] { channel.send(); });
  noteResult("status", status);
}

void executeNullPath(Stage& stage) {
  stage.first.run([] {
    const char* const path = std::getenv("DIFFERENTIAL_UNSET");
    const Description description;
    noteResult("execl", ::execl(path, "server", nullptr));
    noteResult("execveat",
               ::execveat(STDIN_FILENO, path, description.arguments.data(), environ, 0));
  });
}

void catchEndOfChild(Stage& stage) {
  stage.takeStaleSignals();
  const Catcher catcher(SIGCHLD, SA_RESTART);
  pid_t child = 0;
  stage.first.run([&] {
    child = ::fork();
    if (child == 0) ::_exit(0);
  });
  catcher.awaitCount(1);
  noteFact("a worker handled it", catcher.worker() != nullptr);
  stage.second.run([&] {
    noteStatusOf(child);
    noteResult("further children", ::waitpid(-1, nullptr, WNOHANG));
  });
}

}  // namespace

void addPrograms(Scenes& scenes) {
  const auto add = [&](const std::string& name, const Start& start) {
    scenes.push_back({"program/" + name, [=](Stage& stage) { startChild(stage, start); }});
  };
  scenes.push_back({"program/null path", executeNullPath});
  for (const Exec& exec : execFamily()) {
    const std::string name = exec.name;
    add("fork/" + name, [&](const Description& it) { return forkAndExecute(exec, it); });
    add("vfork/" + name, [&](const Description& it) { return vforkAndExecute(exec, it); });
    scenes.push_back(
        {"program/missing/" + name, [&](Stage& stage) { failToExecute(stage, exec); }});
  }
  add("forked server", forkServer);
  add("posix_spawn", [](const Description& it) { return spawn(::posix_spawn, it); });
  add("posix_spawnp", [](const Description& it) { return spawn(::posix_spawnp, it); });
  add("_Fork", [](const Description& it) {
    const pid_t child = ::_Fork();
    if (child == 0) ::_exit(::execv(it.path.c_str(), it.arguments.data()));
    return child;
  });
  add("SYS_clone", [](const Description& it) {
    const auto child = static_cast<pid_t>(::syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    if (child == 0) ::_exit(::execv(it.path.c_str(), it.arguments.data()));
    return child;
  });
  add("clone", [](const Description& it) {
    std::vector<char> stack(std::size_t{256} * 1024);
    return ::clone(executeInChild, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD,
                   const_cast<Description*>(&it));
  });
  add("system", [](const Description& it) {
    // NOLINTNEXTLINE(bugprone-command-processor)
    noteResult("system", std::system(commandFor(it).c_str()));
    return 0;
  });
  add("popen", [](const Description& it) {
    // NOLINTNEXTLINE(bugprone-command-processor)
    FILE* stream = ::popen(commandFor(it).c_str(), "r");
    std::array<char, 256> line{};
    while (std::fgets(line.data(), line.size(), stream) != nullptr) addNotes(line.data());
    noteResult("pclose", ::pclose(stream));
    return 0;
  });

  const auto addWait = [&](const std::string& name, pid_t (*wait)(pid_t, int*)) {
    scenes.push_back({"program/" + name, [=](Stage& stage) { awaitChild(stage, wait); }});
  };
  addWait("wait", [](pid_t, int* status) { return ::wait(status); });
  addWait("waitpid", [](pid_t child, int* status) { return ::waitpid(child, status, 0); });
  addWait("wait4", [](pid_t child, int* status) { return ::wait4(child, status, 0, nullptr); });
  addWait("waitid", [](pid_t, int* status) {
    siginfo_t info{};
    ::waitid(P_ALL, 0, &info, WEXITED);
    *status = info.si_status;
    return info.si_pid;
  });
  scenes.push_back({"program/SIGCHLD", catchEndOfChild});
}

}  // namespace weft::differential
