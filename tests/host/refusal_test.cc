// What makes the host library give a process up for good, and what it leaves behind.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <filesystem>
#include <functional>

#include "event_loop.h"
#include "helpers/conditions.h"
#include "support/files.h"

namespace weft::test {
namespace {

int ownThreads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (support::readFile(task.path() / "comm").value_or("").starts_with("weft-")) ++count;
  }
  return count;
}

// Exits with status 0 if a worker is on a core before `action` and never after it.
void serveAround(const std::function<void()>& action) {
  startWorker([&] {
    Loop loop;
    loop.turn();
    if (!isOnCore()) std::exit(1);
    action();
    loop.turn();
    std::exit(!isOnCore() && eventually([] { return ownThreads() == 0; }) ? 0 : 2);
  });
}

class RefusalDeathTest : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(RefusalDeathTest, AWorkerDoesNotEscapeItsOwnSeccompFilter) {
  const auto filterItself = [] {
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const sock_fprog filter{std::size(rules), rules};
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    Loop().turn();
    if (support::rawSyscall(SYS_getppid, 0, 0, 0) != -EPERM) std::exit(3);
  };
  EXPECT_EXIT(serveAround(filterItself), testing::ExitedWithCode(0), "seccomp filter of its own");
}

TEST_F(RefusalDeathTest, NoThreadOfWeftsKeepsRightsThatAWorkerGivesUp) {
  EXPECT_EXIT(serveAround([] { ::setfsuid(::getuid()); }), testing::ExitedWithCode(0),
              "rights or namespaces of a single thread");
}

TEST_F(RefusalDeathTest, RestartableSequencesAndIoUringAreLeftAlone) {
  EXPECT_EXIT(serveAround([] { ::syscall(SYS_rseq, 0, 0, 0, 0); }), testing::ExitedWithCode(0),
              "restartable sequences");
  EXPECT_EXIT(serveAround([] { ::syscall(SYS_io_uring_setup, 0, 0); }), testing::ExitedWithCode(0),
              "uses io_uring");
}

TEST(Refusal, AProcessEndsWithTheLastOfItsOwnThreads) {
  // The child's only thread is a copy of this new one, whose stack can be unwound.
  std::thread([] {
    const pid_t child = ::fork();
    if (child == 0) {
      Loop().turn();
      ::pthread_exit(nullptr);
    }
    int status = 1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }).join();
}

}  // namespace
}  // namespace weft::test
