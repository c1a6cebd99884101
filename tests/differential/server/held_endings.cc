// Scenes that end the process while it has bytes held. The peer must outlive the process, so it is
// the standard input: a stream socket, not yet connected, of which the caller keeps a copy.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "exec_family.h"
#include "holding.h"

// What a failed assert() calls. It aborts without calling abort() by that name.
extern "C" [[noreturn]] void __assert_fail(const char*, const char*, unsigned,
                                           const char*) noexcept;

namespace weft::differential {
namespace {

// `worker` writes the last words and calls `end`. Then the director calls `meanwhile`.
void endWithBytesHeld(
    Stage& stage, Worker& worker, const Worker::Turn& end, const Worker::Turn& meanwhile = [] {}) {
  int domain = 0;
  socklen_t size = sizeof domain;
  require(::getsockopt(STDIN_FILENO, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0,
          "finding a socket as standard input");
  Accepted accepted(stage, domain, support::FileDescriptor(STDIN_FILENO));
  std::atomic<bool> hasSpoken = false;
  const auto speakAndEnd = [&] {
    require(::write(accepted.connection.fd(), "last words", 10) == 10, "writing the last words");
    hasSpoken = true;
    end();
  };
  withBytesHeld(stage, worker, accepted.connection, speakAndEnd, [&] {
    await("the last words", [&] { return hasSpoken.load(); });
    meanwhile();
  });
  await("the end of the process", [] { return false; });
}

void execute(const Description& description) {
  ::execv(description.path.c_str(), description.arguments.data());
}

}  // namespace

void addHeldEndings(Scenes& scenes) {
  const auto add = [&](const std::string& name, void (*end)(const Description&)) {
    scenes.push_back({"held-end/" + name, [=](Stage& stage) {
                        const Description description;
                        endWithBytesHeld(stage, stage.first, [&] { end(description); });
                      }});
  };
  // The thread that ends the process is not the one that holds the bytes.
  const auto addForOtherThread = [&](const std::string& name, void (*end)(const Description&)) {
    scenes.push_back({"held-end/other thread/" + name, [=](Stage& stage) {
                        const Description description;
                        const std::atomic<bool> never = false;
                        endWithBytesHeld(
                            stage, stage.first, [&] { spinUntil(never); },
                            [&] { end(description); });
                      }});
  };
  using It = const Description&;
  add("exit", [](It) { std::exit(3); });
  add("_exit", [](It) { ::_exit(4); });
  add("_Exit", [](It) { std::_Exit(5); });
  add("quick_exit", [](It) { std::quick_exit(6); });
  add("SYS_exit_group", [](It) { ::syscall(SYS_exit_group, 7); });
  add("abort", [](It) { std::abort(); });
  add("assert", [](It) { __assert_fail("false", "file", 1, "function"); });
  add("raise", [](It) { ::raise(SIGTERM); });
  add("kill", [](It) { ::kill(::getpid(), SIGKILL); });
  // A fault without any handler ends the process where it happens, and loses what is held.
  scenes.push_back({"held-end/handled fault", [](Stage& stage) {
                      std::signal(SIGSEGV, [](int) { std::signal(SIGSEGV, SIG_DFL); });
                      endWithBytesHeld(stage, stage.first, [] {
                        *static_cast<volatile char*>(
                            ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
                      });
                    }});
  add("exec", execute);
  addForOtherThread("exit", [](It) { std::exit(3); });
  addForOtherThread("_exit", [](It) { ::_exit(4); });
  addForOtherThread("abort", [](It) { std::abort(); });
  addForOtherThread("exec", execute);
  scenes.push_back({"held-end/return from main", [](Stage& stage) {
                      Worker& main = *stage.all.front();
                      endWithBytesHeld(stage, main, [&] { main.leaveAfterTurn(); });
                    }});
}

}  // namespace weft::differential
