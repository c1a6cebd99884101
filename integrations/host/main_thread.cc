#include "main_thread.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "descriptors.h"
#include "host/hostable.h"
#include "hosted_runtime.h"
#include "lock_waits.h"
#include "memcached/command_line.h"
#include "worker.h"

namespace weft::host {
namespace {

// It grows with each child that is waited for.
long faultsOfChildren() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_minflt;
}

// Read as the library loads: a server may overwrite its environment to set its title.
const pid_t commandPid = numberIn(kCommandPidVariable, 0);
const long faultsOfEarlierChildren = faultsOfChildren();

bool hasHadChildren() {
  siginfo_t child;
  return ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 ||
         faultsOfChildren() != faultsOfEarlierChildren;
}

// Not from the affinity, which under an arbiter leaves out the cores that others hold just now.
int mostCores() {
  const int grantable = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)) - 1;
  return std::max(1, std::min(grantable, numberIn("WEFT_MAX_CORES", grantable)));
}

bool allowDescriptors(rlim_t count) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  if (limit.rlim_max >= count) return true;
  limit.rlim_max = count;
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

// This is done here, not in `weft run`, so that it also reaches a server that a script starts.
// The main thread only accepts connections and keeps the clock, so it stays a kernel thread.
int runMemcached(Main main, int argc, char** argv, char** environment) {
  startRuntimeWithFirstThread();
  allowNapsInProgram();
  // The server keeps pointers to its arguments, and its threads outlive main().
  static auto* const adapted =
      new memcached::Adaptation(memcached::adapt({argv + 1, argv + argc}, mostCores()));
  if (!allowDescriptors(adapted->descriptors)) {
    std::fprintf(stderr,
                 "weft: no workers are added, and the runtime's descriptors come out of -c; "
                 "raise ulimit -Hn to %ld\n",
                 adapted->descriptors);
    return main(argc, argv, environment);
  }
  if (adapted->keepsDefaultLimit) startLiftingDescriptors();
  static auto* const words = new std::vector<char*>{argv[0]};
  for (auto& word : adapted->arguments) words->push_back(word.data());
  words->push_back(nullptr);
  return main(static_cast<int>(words->size()) - 1, words->data(), environment);
}

int runAsWorker(Main main, int argc, char** argv, char** environment) {
  Worker worker(Worker::Signals::kEndWaits);
  return main(argc, argv, environment);
}

}  // namespace

int runMain(Main main, int argc, char** argv, char** environment) {
  const auto run = argc > 0 && memcached::isMemcached(argv[0]) ? runMemcached : runAsWorker;
  const int status = run(main, argc, argv, environment);
  noteExit(status);
  return status;
}

bool isTheCommand() { return ::getpid() == commandPid; }

void noteExit(int status) {
  static constexpr std::string_view kWarning =
      "weft: the command never ran on the runtime, because none of its threads waited in "
      "epoll_wait; if it is not a server, use `weft batch`\n";
  static std::atomic<bool> noted = false;
  // A command that fails has a complaint of its own, which should be its last word.
  if (!isTheCommand() || noted.exchange(true) || status != 0) return;
  if (wasRuntimeWanted() || hasHadChildren()) return;
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, kWarning.data(), kWarning.size());
}

}  // namespace weft::host
