// What the host library promises to any epoll server. This program is one.

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <functional>
#include <mutex>
#include <vector>

#include "event_loop.h"
#include "helpers/conditions.h"
#include "support/cpu_list.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(Host, AdoptsAWorkerThatWaitsButNotOneThatPolls) {
  Loop loop;
  startWorker([&] {
    EXPECT_EQ(loop.peek(0), 0);
    EXPECT_FALSE(isOnCore());
    loop.turn();
    EXPECT_TRUE(isOnCore());
  });
}

TEST(Host, AdoptsTheMainThreadWhoseWaitsASignalStillEnds) {
  static std::atomic<pid_t> handledBy;
  std::signal(SIGUSR1, [](int) { handledBy = kernelThread(); });
  ownKernelThread = ::gettid();
  // The signal may come before the wait, so it is sent until it has ended one.
  const std::jthread sender([main = ::pthread_self()](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(500us))
      ::pthread_kill(main, SIGUSR1);
  });
  Loop loop;
  for (int round = 0; round < 50; ++round) {
    ASSERT_EQ(loop.peek(20'000), -1);
    ASSERT_EQ(errno, EINTR);
    ASSERT_EQ(handledBy, ownKernelThread);
  }
  EXPECT_TRUE(eventually([&] {
    loop.ring();
    return loop.peek(-1) == 1 && isOnCore();
  }));
}

TEST(Host, IgnoredAndBlockedSignalsLeaveTheMainThreadWaiting) {
  sigset_t blocked;
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, SIGUSR2);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  Loop loop;
  loop.turn();
  for (const int number : {SIGPIPE, SIGCHLD, SIGUSR2}) ::kill(::getpid(), number);
  EXPECT_EQ(loop.peek(50), 0);
  EXPECT_EQ(::sigwaitinfo(&blocked, nullptr), SIGUSR2);
}

TEST(Host, AFatalSignalEndsAMainThreadThatNeverWaitsAgain) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto serve = [] {
    Loop().turn();
    ::kill(::getpid(), SIGTERM);
    const auto end = std::chrono::steady_clock::now() + 20s;
    while (std::chrono::steady_clock::now() < end) std::this_thread::yield();
  };
  EXPECT_EXIT(serve(), testing::KilledBySignal(SIGTERM), "");
}

TEST(Host, WorkersKeepTheirThreadLocalsAndLoseNoEvent) {
  constexpr int kWorkers = 70;  // More than a core has slots.
  constexpr int kLaps = 200;
  static thread_local int laps = 0;
  std::vector<Loop> loops(kWorkers);
  std::vector<std::jthread> workers(kWorkers);
  for (int index = 0; index < kWorkers; ++index) {
    workers[index] = startWorker([&, index] {
      for (int lap = 0; lap < kLaps; ++lap) {
        loops[index].await();
        ++laps;
        loops[(index + 1) % kWorkers].ring();
      }
      EXPECT_EQ(laps, kLaps);
    });
  }
  loops[0].ring();
}

TEST(Host, WaitsEndAtTheirTimeoutAndReportErrors) {
  startWorker([] {
    Loop loop;
    epoll_event event;
    const timespec timeout{.tv_nsec = 10'000'000};
    const auto start = std::chrono::steady_clock::now();
    EXPECT_EQ(::epoll_pwait2(loop.epoll.get(), &event, 1, &timeout, nullptr), 0);
    EXPECT_TRUE(isOnCore());
    EXPECT_EQ(loop.peek(10), 0);
    EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);

    const auto errorOf = [](int result) { return result < 0 ? errno : 0; };
    const timespec invalid{.tv_nsec = -1};
    EXPECT_EQ(errorOf(::epoll_wait(loop.epoll.get(), &event, 0, -1)), EINVAL);
    EXPECT_EQ(errorOf(::epoll_pwait2(loop.epoll.get(), &event, 1, &invalid, nullptr)), EINVAL);
    EXPECT_EQ(errorOf(::epoll_wait(-1, &event, 1, -1)), EBADF);
  });
}

TEST(Host, AWorkerThatAlwaysHasEventsLetsOthersRun) {
  Loop busy;
  Loop quiet;
  std::atomic<bool> spinning = false;
  std::atomic<bool> served = false;
  busy.ring();
  const auto spinner = startWorker([&] {
    while (busy.peek(-1) == 1 && !served) spinning = true;
  });
  ASSERT_TRUE(eventually([&] { return spinning.load(); }));
  const auto other = startWorker([&] {
    quiet.peek(1);
    served = true;
  });
  EXPECT_TRUE(eventually([&] { return served.load(); }));
  served = true;
}

TEST(Host, AWorkerMayWaitForALockWhoseHolderNeedsTheCore) {
  std::mutex mutex;
  std::atomic<bool> held = false;
  Loop holderLoop;
  const auto holder = startWorker([&] {
    const std::lock_guard lock(mutex);
    held = true;
    holderLoop.await();
    holderLoop.peek(20);
  });
  ASSERT_TRUE(eventually([&] { return held.load(); }));
  startWorker([&] {
    Loop().turn();
    holderLoop.ring();
    const std::lock_guard lock(mutex);
    held = false;
  });
  EXPECT_FALSE(held);
}

TEST(Host, ALockWhoseHolderIsNotRunningHoldsUpOnlyThoseWhoWantIt) {
  std::mutex mutex;
  std::unique_lock held(mutex);
  std::atomic<bool> asking = false;
  const auto waiter = startWorker([&] {
    Loop().turn();
    asking = true;
    const std::lock_guard lock(mutex);
  });
  EXPECT_TRUE(eventually([&] { return asking.load(); }));
  std::atomic<int> turns = 0;
  const auto other = startWorker([&] {
    for (Loop loop; turns < 100; ++turns) loop.turn();
  });
  EXPECT_TRUE(eventually([&] { return turns == 100; }));
  held.unlock();
}

TEST(Host, CallsThatWaitOrConcernTheKernelThreadRunOnItsOwn) {
  static std::atomic<pid_t> signalled = 0;
  std::signal(SIGUSR1, [](int) { signalled = kernelThread(); });
  static constexpr timespec kInstant{.tv_nsec = 1};
  const std::pair<const char*, std::function<void()>> calls[] = {
      {"sleep", [] { std::this_thread::sleep_for(1us); }},
      {"poll", [] { ::poll(nullptr, 0, 1); }},
      {"ppoll", [] { ::ppoll(nullptr, 0, &kInstant, nullptr); }},
      {"condition",
       [] {
         std::mutex mutex;
         std::unique_lock lock(mutex);
         std::condition_variable().wait_for(lock, 1us, [] { return false; });
       }},
      {"semaphore",
       [] {
         sem_t semaphore;
         ::sem_init(&semaphore, 0, 0);
         ::sem_clockwait(&semaphore, CLOCK_MONOTONIC, &kInstant);
       }},
      {"raise",
       [] {
         std::raise(SIGUSR1);
         EXPECT_EQ(signalled, ownKernelThread);
       }},
  };
  startWorker([&] {
    Loop loop;
    for (const auto& [name, call] : calls) {
      loop.turn();
      EXPECT_TRUE(isOnCore()) << name;
      call();
      EXPECT_FALSE(isOnCore()) << name;
    }
  });
}

TEST(Host, NewThreadsAndProgramsInheritNothingFromTheCore) {
  const auto cpus = support::getAffinity();
  startWorker([&] {
    Loop loop;
    loop.peek(20);
    startWorker([&] { EXPECT_EQ(support::getAffinity(), cpus); });

    // A core's kernel thread blocks this signal.
    loop.turn();
    const char* const command[] = {"sh", "-c", "kill -USR2 $$", nullptr};
    pid_t child = 0;
    int status = 0;
    ASSERT_EQ(::posix_spawnp(&child, "sh", nullptr, nullptr, const_cast<char**>(command), nullptr),
              0);
    ::waitpid(child, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR2) << status;
  });
}

TEST(Host, AForkedWorkerIsHostedInItsOwnRight) {
  startWorker([] {
    Loop loop;
    loop.turn();
    const pid_t child = ::fork();
    if (child == 0) {
      ownKernelThread = ::gettid();
      ::_exit(Loop().peek(1) == 0 && isOnCore() ? 7 : 1);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 7) << status;
    loop.turn();
    EXPECT_TRUE(isOnCore());
  });
}

TEST(Host, AWorkerEndsOnItsKernelThread) {
  static std::atomic<int> endedOnKernelThread;
  endedOnKernelThread = 0;
  struct Witness {
    ~Witness() { endedOnKernelThread += isOnCore() ? 0 : 1; }
  };
  for (const bool returns : {true, false}) {
    startWorker([returns] {
      thread_local const Witness witness;
      Loop().turn();
      if (!returns) ::pthread_exit(nullptr);
    });
  }
  EXPECT_EQ(endedOnKernelThread, 2);
}

TEST(Host, ANewEpollInstanceMayReuseADescriptorNumber) {
  startWorker([] {
    for (int round = 0; round < 3; ++round) {
      Loop loop;
      const auto ringer = startWorker([&] {
        std::this_thread::sleep_for(5ms);
        loop.ring();
      });
      EXPECT_EQ(loop.peek(20'000), 1);
      EXPECT_TRUE(isOnCore());
    }
  });
}

TEST(Host, AnEpollInstanceMayReplaceAnotherThroughDup2) {
  startWorker([] {
    Loop first;
    Loop second;
    first.turn();
    ASSERT_GE(::dup2(second.epoll.get(), first.epoll.get()), 0);
    const auto ringer = startWorker([&] {
      std::this_thread::sleep_for(5ms);
      second.ring();
    });
    EXPECT_EQ(first.peek(-1), 1);
  });
}

TEST(Host, ClosingUnknownDescriptorsLeavesTheRuntimeItsOwnAndAChildNone) {
  const auto countOpen = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  };
  ::closefrom(STDERR_FILENO + 1);
  const auto before = countOpen();
  startWorker([&] {
    Loop().turn();
    ::closefrom(STDERR_FILENO + 1);
    for (int fd = STDERR_FILENO + 1; fd < 5000; ++fd) ASSERT_EQ(::close(fd), -1);
    EXPECT_EQ(Loop().peek(2), 0);
    EXPECT_TRUE(isOnCore());
    const pid_t child = ::fork();
    if (child == 0) ::_exit(countOpen() == before ? 0 : 1);
    int status = 1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
}

TEST(Host, TheCoresDoNotInheritTheAffinityOfTheFirstWorker) {
  const auto cpus = support::getAffinity();
  startWorker([&] {
    ASSERT_TRUE(support::setAffinity({cpus[0]}));
    Loop().turn();
    EXPECT_EQ(support::getAffinity(kernelThread()), cpus);
    EXPECT_EQ(support::getAffinity(), support::CpuList{cpus[0]});
  });
}

TEST(Host, WorkersMayShareAnEpollInstance) {
  constexpr int kWorkers = 4;
  constexpr int kEventsEach = 500;
  Loop loop;
  std::atomic<int> served = 0;
  std::vector<std::jthread> workers(kWorkers);
  for (auto& worker : workers) {
    worker = startWorker([&] {
      for (int event = 0; event < kEventsEach; ++event, ++served) loop.await();
    });
  }
  for (int event = 1; event <= kWorkers * kEventsEach; ++event) {
    loop.ring();
    if (event % 10 == 0) {
      ASSERT_TRUE(eventually([&] { return served == event; }));
    }
  }
}

TEST(HostDeathTest, ABadSettingIsExplainedAndTheServerRunsUnhosted) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  ::setenv("WEFT_MIN_CORES", "some", 1);
  const auto serve = [] {
    startWorker([] {
      Loop().turn();
      std::exit(isOnCore() ? 1 : 0);
    });
  };
  EXPECT_EXIT(serve(), testing::ExitedWithCode(0), "own kernel threads: WEFT_MIN_CORES is");
}

}  // namespace
}  // namespace weft::test
