// What brings a worker back to its own kernel thread from the middle of the server's code.

#include <execinfo.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <vector>

#include "event_loop.h"
#include "helpers/conditions.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

void handle(int number, void (*handler)(int), int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  ::sigaction(number, &action, nullptr);
}

std::chrono::nanoseconds timeOn(clockid_t clock) {
  timespec time{};
  EXPECT_EQ(::clock_gettime(clock, &time), 0);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::atomic<void*> spinnersCaller;

[[gnu::noinline]] void spinUntil(const std::atomic<bool>& done) {
  spinnersCaller = __builtin_return_address(0);
  while (!done) continue;
}

TEST(Recall, AHandlerInterruptsAWorkerThatNeverWaitsAndSeesItsStack) {
  static std::atomic<bool> handled;
  static std::array<void*, 32> frames;
  static bool ranOnCore = true;
  // The first call loads a library.
  ::backtrace(frames.data(), 1);
  handle(
      SIGUSR1,
      [](int) {
        ranOnCore = isOnCore();
        ::backtrace(frames.data(), frames.size());
        handled = true;
      },
      0);
  auto worker = startWorker([] {
    Loop().turn();
    EXPECT_TRUE(isOnCore());
    spinUntil(handled);
    sigset_t mask;
    ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    EXPECT_TRUE(::sigisemptyset(&mask));
  });
  ASSERT_TRUE(eventually([] { return spinnersCaller != nullptr; }));
  ::pthread_kill(worker.native_handle(), SIGUSR1);
  worker.join();
  EXPECT_FALSE(ranOnCore);
  EXPECT_NE(std::ranges::find(frames, spinnersCaller.load()), frames.end());
}

TEST(Recall, AStreamOfSignalsChangesNoResult) {
  static std::atomic<int> handled;
  handle(
      SIGUSR1, [](int) { ++handled; }, SA_RESTART);
  std::atomic<int> running = 2;
  std::vector<std::jthread> workers(running);
  for (auto& worker : workers) {
    worker = startWorker([&] {
      Loop loop;
      loop.ring();
      while (handled < 300) {
        loop.peek(-1);
        // This keeps its state in the registers that a move has to carry along.
        double sum = 0;
        for (int term = 1; term <= 20'000; ++term) sum += term;
        ASSERT_EQ(sum, 200'010'000);
      }
      --running;
    });
  }
  for (; running > 0; std::this_thread::sleep_for(50us)) {
    for (auto& worker : workers) ::pthread_kill(worker.native_handle(), SIGUSR1);
  }
}

// Whoever needs the core in the meantime must get on without it.
TEST(Recall, AWorkerMayBlockOrSpinForOneThatIsQueuedBehindIt) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe(pipe.data()), 0);
  for (const bool spins : {true, false}) {
    Loop loop;
    std::atomic<bool> ready = false;
    std::atomic<bool> answered = false;
    const auto other = startWorker([&] {
      EXPECT_TRUE(eventually([&] { return loop.peek(1) == 0 && isOnCore(); }));
      ready = true;
      loop.await();
      answered = true;
      EXPECT_EQ(::write(pipe[1], "x", 1), 1);
    });
    startWorker([&] {
      Loop own;
      EXPECT_TRUE(eventually([&] { return ready && own.peek(1) == 0 && isOnCore(); }));
      loop.ring();
      if (spins) spinUntil(answered);
      char byte = 0;
      EXPECT_EQ(::read(pipe[0], &byte, 1), 1);
    });
  }
}

TEST(Recall, AWatchdogOnTheThreadsCpuClockCatchesAStuckWorker) {
  static std::atomic<bool> barked;
  handle(
      SIGALRM, [](int) { barked = true; }, 0);
  startWorker([] {
    sigevent event{.sigev_signo = SIGALRM, .sigev_notify = SIGEV_SIGNAL};
    timer_t timer{};
    ASSERT_EQ(::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer), 0);
    Loop().turn();
    const itimerspec limit{.it_value = {.tv_nsec = 5'000'000}};
    ASSERT_EQ(::timer_settime(timer, 0, &limit, nullptr), 0);
    EXPECT_TRUE(isOnCore());
    spinUntil(barked);
  });
}

TEST(Recall, AWorkerCanBeCancelledInItsWait) {
  static std::atomic<bool> waiting;
  pthread_t thread{};
  const auto wait = [](void*) -> void* {
    ownKernelThread = ::gettid();
    Loop loop;
    loop.turn();
    waiting = isOnCore();
    loop.await();
    return nullptr;
  };
  ASSERT_EQ(::pthread_create(&thread, nullptr, wait, nullptr), 0);
  ASSERT_TRUE(eventually([] { return waiting.load(); }));
  ::pthread_cancel(thread);
  void* result = nullptr;
  ::pthread_join(thread, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);
}

TEST(Recall, AThreadCanBeCancelledAsSoonAsItIsCreated) {
  Loop().turn();
  const auto wait = [](void*) -> void* {
    Loop().await();
    return nullptr;
  };
  for (int round = 0; round < 100; ++round) {
    pthread_t thread{};
    ASSERT_EQ(::pthread_create(&thread, nullptr, wait, nullptr), 0);
    ::pthread_cancel(thread);
    void* result = nullptr;
    ::pthread_join(thread, &result);
    ASSERT_EQ(result, PTHREAD_CANCELED);
  }
}

TEST(Recall, AnIdleCoreLeavesASignalThatEveryThreadBlocksPending) {
  sigset_t pipe;
  ::sigemptyset(&pipe);
  ::sigaddset(&pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
  for (int round = 0; round < 3; ++round) {
    Loop().turn();
    ::kill(::getpid(), SIGPIPE);
    std::this_thread::sleep_for(1ms);
    EXPECT_EQ(::sigwaitinfo(&pipe, nullptr), SIGPIPE);
  }
}

TEST(ThreadsClock, CountsWorkOnACoreButNotWaitsOrOtherWorkers) {
  startWorker([] {
    Loop loop;
    loop.turn();
    const auto start = timeOn(CLOCK_THREAD_CPUTIME_ID);
    while (timeOn(CLOCK_THREAD_CPUTIME_ID) - start < 10ms) loop.turn();
    EXPECT_TRUE(isOnCore());
    rusage usage{};
    ASSERT_EQ(::getrusage(RUSAGE_THREAD, &usage), 0);
    EXPECT_GE(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec, 9'990);

    clockid_t clock{};
    ::pthread_getcpuclockid(::pthread_self(), &clock);
    const auto before = timeOn(clock);
    const auto other = startWorker([&] {
      EXPECT_GE(timeOn(clock), before);
      Loop own;
      while (timeOn(CLOCK_THREAD_CPUTIME_ID) < 30ms) own.turn();
      loop.ring();
    });
    loop.await();
    EXPECT_LT(timeOn(clock) - before, 15ms);
  });
}

}  // namespace
}  // namespace weft::test
