#include "host/interpose/main_thread.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <optional>
#include <string_view>

#include "host/profiles/hostable.h"
#include "host/profiles/server_profile.h"
#include "host/worker/hosted_runtime.h"
#include "host/worker/worker.h"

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

}  // namespace

int runMain(Main main, int argc, char** argv, char** environment) {
  const ServerProfile& server = chooseProfile({argv, static_cast<std::size_t>(argc)});
  const PriorityBorrower borrower;
  std::optional<Worker> worker;
  if (server.adoptsMainThread) worker.emplace(Worker::Signals::kEndWaits);
  const int status =
      main(static_cast<int>(server.arguments.size()), server.arguments.data(), environment);
  worker.reset();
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
