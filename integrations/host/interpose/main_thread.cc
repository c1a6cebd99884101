#include "host/interpose/main_thread.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string_view>

#include "host/interpose/closing.h"
#include "host/interpose/exec.h"
#include "host/interpose/wrapping.h"
#include "host/launch/self_launch.h"
#include "host/launch/settings.h"
#include "host/profiles/program_format.h"
#include "host/profiles/server_profile.h"
#include "host/supervise/hosting_state.h"

namespace weft::host {
namespace {

// It grows with each child that is waited for.
long faultsOfChildren() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_minflt;
}

// These two are set before main().
pid_t commandPid = 0;
long faultsOfEarlierChildren = 0;

bool hasHadChildren() {
  siginfo_t child;
  return ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 ||
         faultsOfChildren() != faultsOfEarlierChildren;
}

// A Go program may load the library, and then calls none of the wrappers that would tell it so.
void warnOfOwnFormat() {
  const support::FileDescriptor program(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  const std::string_view obstacle = obstacleInFormat(program.get());
  if (!obstacle.empty()) sayUnhosted(std::string(obstacle));
}

}  // namespace

int runMain(Main main, int argc, char** argv, char** environment) {
  lookUpOriginals();
  prepareHosting();
  const bool isOwnEnvironment = environment == environ;
  prepareForExec(argv[0]);
  if (isOwnEnvironment) environment = environ;
  if (settings().isInContainer() && ::getpid() == 1) warnOfOwnFormat();
  prepareForClosing();
  commandPid = settings().commandPid;
  faultsOfEarlierChildren = faultsOfChildren();
  const ServerProfile& server = chooseProfile({argv, static_cast<std::size_t>(argc)}, allowedCores);
  WriteHolder::choose(settings().holdWrites);
  int status = 0;
  {
    // The main thread ends alone only if pthread_exit() unwinds its stack.
    struct Ending {
      ~Ending() {
        if (!hasReturned) noteEndOfThread();
      }
      bool hasReturned = false;
    } ending;
    const Worker worker(server.adoptsMainThread, {});
    errno = 0;
    status = main(static_cast<int>(server.arguments.size()), server.arguments.data(), environment);
    ending.hasReturned = true;
  }
  noteExit(status);
  return status;
}

bool isTheCommand() { return ::getpid() == commandPid; }

void noteExit(int status) {
  static constexpr std::string_view kWarning =
      "weft: the command never ran on the runtime, because none of its threads waited in "
      "epoll_wait; if it is not a server, use `weft batch`\n";
  static std::atomic<bool> noted = false;
  endHoldingWrites();
  // A command that fails has a complaint of its own, which should be its last word.
  if (status != 0 || isOfServer() || hasHostingEnded() || !isTheCommand()) return;
  if (noted.exchange(true) || hasHadChildren()) return;
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, kWarning.data(), kWarning.size());
}

}  // namespace weft::host
