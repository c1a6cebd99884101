// arbiter_probe BOARD [SOCKET]: an application or a batch job that does as its board says.
#include <grp.h>
#include <sched.h>

#include <cstdio>
#include <thread>

#include "arbiter/protected_thread.h"
#include "board.h"
#include "support/cpu_list.h"
#include "weft/arbiter/client.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Whatever becomes of the test.
constexpr unsigned kLifetimeSeconds = 600;

int takeTurn(Board::Thread& self) {
#ifdef __x86_64__
  // An emulator takes this as the cue to run its next CPU.
  __builtin_ia32_pause();
#endif
  const int cpu = ::sched_getcpu();
  self.runsOn = cpu;
  return cpu;
}

void forkSleeper(Board& board) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::sleep(kLifetimeSeconds);
    ::_exit(0);
  }
  board.child = child;
}

void useCores(Board& board, Board::Thread& self, CoreSource& cores) {
  self.tid = ::gettid();
  while (const auto grant = cores.blockUntilCoreAvailable()) {
    self.lent = grant->lent && !grant->exclusive;
    self.granted = grant->cpu;
    for (auto pauseAt = Clock::now();;) {
      const int cpu = takeTurn(self);
      if (!cores.mustReleaseCore()) {
        self.misplaced += cpu != grant->cpu ? 1 : 0;
      } else if (!board.ignoresRelease) {
        break;
      }
      if (board.rests) std::this_thread::sleep_for(50ms);
      if (board.pausesBriefly && Clock::now() >= pauseAt) {
        std::this_thread::sleep_for(10us);
        pauseAt = Clock::now() + 20ms;
      }
      if (board.forks && board.forks.exchange(false)) forkSleeper(board);
    }
    self.granted = -1;
  }
}

void runShared(Board& board, CoreSource& cores) {
  protectCallingThread(cores);
  board.sharedTid = ::gettid();
  for (Board::Thread self;;) {
    const int busyMs = board.sharedBusyMs;
    for (const auto until = Clock::now() + busyMs * 1ms; Clock::now() < until;) takeTurn(self);
    std::this_thread::sleep_for(busyMs == 0 ? 50ms : (Board::kAlwaysBusy - busyMs) * 1ms);
  }
}

void hog(Board& board, Board::Thread& self) {
  self.tid = ::gettid();
  const long cpus = ::sysconf(_SC_NPROCESSORS_CONF);
  for (;; ++self.laps) {
    while (board.rests) std::this_thread::sleep_for(100ms);
    for (int cpu = 0; cpu < cpus; ++cpu) {
      support::setAffinity({cpu});
      const auto until = Clock::now() + 2ms;
      do {
        board.visited.at(takeTurn(self)) = true;
      } while (Clock::now() < until);
    }
  }
}

void become(uid_t user) {
  if (user != 0 && (::setgroups(0, nullptr) != 0 || ::setgid(user) != 0 || ::setuid(user) != 0)) {
    support::throwErrno("cannot change user");
  }
}

std::unique_ptr<CoreSource> connectAsTold(const Board::Setup& setup, const char* socket) {
  for (;; std::this_thread::sleep_for(5ms)) {
    try {
      return connect({.socket = socket});
    } catch (const std::runtime_error&) {
      if (!setup.insists) throw;
    }
  }
}

[[noreturn]] void run(Board& board, const char* socket) {
  ::alarm(kLifetimeSeconds);
  // systemd may have restarted it.
  for (Board::Thread& thread : board.threads) thread.granted = -1;
  become(board.setup.user);
  const auto cores = board.setup.batch ? nullptr : connectAsTold(board.setup, socket);
  become(board.setup.laterUser);
  for (int index = 0; index < board.setup.threads; ++index) {
    Board::Thread& self = board.threads.at(index);
    std::thread([&] { cores ? useCores(board, self, *cores) : hog(board, self); }).detach();
  }
  if (board.setup.hasSharedThread) {
    std::thread([&] { runShared(board, *cores); }).detach();
    while (board.sharedTid == 0) std::this_thread::sleep_for(1ms);
  }
  board.pid = ::getpid();
  while (!cores) ::pause();
  for (int seen = 0;; std::this_thread::sleep_for(board.rests ? 50ms : 5ms)) {
    if (seen == board.requests) continue;
    seen = board.requests;
    cores->setRequestedCores(board.request);
  }
}

}  // namespace
}  // namespace weft::arbiter

int main(int argc, char** argv) try {
  using namespace weft::arbiter;
  if (argc < 2) throw std::runtime_error("usage: arbiter_probe BOARD [SOCKET]");
  run(*static_cast<Board*>(mapBoard(argv[1])), argc > 2 ? argv[2] : kDefaultSocket);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
