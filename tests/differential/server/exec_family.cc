#include "exec_family.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <filesystem>

#include "props.h"

namespace weft::differential {

void describeProcess() {
  noteText("blocked", textOf(currentMask()));
  sigset_t set;
  ::sigpending(&set);
  noteText("pending", textOf(set));
  ::sigemptyset(&set);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    struct sigaction action = {};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL) {
      ::sigaddset(&set, number);
    }
  }
  noteText("ignored or handled", textOf(set));
  cpu_set_t cpus;
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  noteResult("CPUs", CPU_COUNT(&cpus));
  noteResult("policy", ::sched_getscheduler(0));
  noteText("nice", std::to_string(::getpriority(PRIO_PROCESS, 0)));
  noteResult("timer slack", ::prctl(PR_GET_TIMERSLACK));
  rlimit limit{};
  ::getrlimit(RLIMIT_RTTIME, &limit);
  noteText("RLIMIT_RTTIME", std::to_string(limit.rlim_cur));
  noteFact("marked", std::getenv("DIFFERENTIAL_MARK") != nullptr);
  printNotes();
}

Description::Description() : path(std::filesystem::read_symlink("/proc/self/exe")) {
  arguments = {path.data(), flag.data(), nullptr};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.insert(environment.end(), {mark.data(), nullptr});
}

const std::vector<Exec>& execFamily() {
  using It = const Description&;
  static const std::vector<Exec> family = {
      {"execl", [](It it) { return ::execl(it.path.c_str(), "server", kDescribeFlag, nullptr); }},
      {"execlp", [](It it) { return ::execlp(it.path.c_str(), "server", kDescribeFlag, nullptr); }},
      {"execle",
       [](It it) {
         return ::execle(it.path.c_str(), "server", kDescribeFlag, nullptr, it.environment.data());
       }},
      {"execv", [](It it) { return ::execv(it.path.c_str(), it.arguments.data()); }},
      {"execvp", [](It it) { return ::execvp(it.path.c_str(), it.arguments.data()); }},
      {"execve",
       [](It it) { return ::execve(it.path.c_str(), it.arguments.data(), it.environment.data()); }},
      {"execvpe",
       [](It it) {
         return ::execvpe(it.path.c_str(), it.arguments.data(), it.environment.data());
       }},
      {"execveat",
       [](It it) {
         return ::execveat(AT_FDCWD, it.path.c_str(), it.arguments.data(), it.environment.data(),
                           0);
       }},
      {"fexecve",
       [](It it) {
         return ::fexecve(::open(it.path.c_str(), O_RDONLY | O_CLOEXEC), it.arguments.data(),
                          it.environment.data());
       }},
      {"SYS_execve", [](It it) {
         return static_cast<int>(
             ::syscall(SYS_execve, it.path.c_str(), it.arguments.data(), it.environment.data()));
       }}};
  return family;
}

}  // namespace weft::differential
