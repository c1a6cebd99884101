#include "host/worker/hosted_runtime.h"

#include <pthread.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "host/profiles/hostable.h"
#include "host/worker/status_file.h"
#include "hosting/hosting.h"
#include "support/text.h"
#include "weft/policies.h"
#include "weft/runtime.h"

namespace weft::host {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local bool starting = false;
bool forked = false;
std::atomic<bool> wanted = false;

// The connection that `weft run` made while it still had its caller's rights. It is checked as the
// library loads, because in a program that the server starts the number means nothing.
const int inheritedConnection = [] {
  const int fd = numberIn(kConnectionVariable, -1);
  int domain = 0;
  socklen_t size = sizeof domain;
  return ::getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX ? fd
                                                                                           : -1;
}();

bool isSet(const char* variable) {
  const char* text = ::secure_getenv(variable);
  return text != nullptr && !support::trim(text).empty();
}

Runtime* startRuntime() {
  // The runtime's threads inherit this mask, so the server's handlers never run on them.
  sigset_t blocked;
  sigset_t before;
  ::sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    ::sigdelset(&blocked, fault);
  }
  ::pthread_sigmask(SIG_SETMASK, &blocked, &before);
  starting = true;
  wanted = true;

  Runtime* runtime = nullptr;
  try {
    Config config = Config::fromEnvironment();
    if (!isSet("WEFT_MODE") && !isSet("WEFT_LEND")) config.mode = Mode::kAuto;
    config.coreSource = hosting::openCoreSource(config, inheritedConnection);
    config.policy = startStatusFile(config.policy ? config.policy : makeDefaultPolicy());
    runtime = new Runtime(config);
    hosting::atForkInChild([] { forked = true; });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: the server runs on its own kernel threads: %s\n", error.what());
  }

  starting = false;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return runtime;
}

}  // namespace

bool ensureRuntime() {
  static const Runtime* const runtime = startRuntime();
  return runtime != nullptr && !forked;
}

bool wasRuntimeWanted() { return wanted; }
bool isOwnProcess() { return !forked; }
bool isStartingRuntime() { return starting; }

}  // namespace weft::host
