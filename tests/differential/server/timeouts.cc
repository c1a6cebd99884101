// Scenes in which a call waits for its timeout, and must not return before it.
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <threads.h>

#include <cerrno>

#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

// Each timeout is one millisecond.
constexpr long kTimeoutNs = 1'000'000;
constexpr timespec kTimespec{0, kTimeoutNs};
constexpr timeval kTimeval{0, kTimeoutNs / 1000};

// Gives a call that returns an error's number the convention of the others.
long withErrno(int error) {
  errno = error;
  return error != 0 ? -1 : 0;
}

long waitOnCondition(clockid_t clock) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  const timespec deadline = deadlineIn(kTimeoutNs, clock);
  ::pthread_mutex_lock(&mutex);
  int error = 0;
  while (error == 0) {
    error = clock == CLOCK_REALTIME
                ? ::pthread_cond_timedwait(&condition, &mutex, &deadline)
                : ::pthread_cond_clockwait(&condition, &mutex, clock, &deadline);
  }
  ::pthread_mutex_unlock(&mutex);
  return withErrno(error);
}

long waitOnSemaphore(clockid_t clock) {
  sem_t semaphore;
  ::sem_init(&semaphore, 0, 0);
  const timespec deadline = deadlineIn(kTimeoutNs, clock);
  return clock == CLOCK_REALTIME ? ::sem_timedwait(&semaphore, &deadline)
                                 : ::sem_clockwait(&semaphore, clock, &deadline);
}

// A socket's timeout is counted in the kernel's ticks, so it can end early by the clock.
void timeOutOnSocket(Stage& stage) {
  const Channel channel(Channel::kSocket);
  ::setsockopt(channel.in.get(), SOL_SOCKET, SO_RCVTIMEO, &kTimeval, sizeof kTimeval);
  char byte = 0;
  stage.first.run([&] { noteResult("read", channel.receive()); });
  stage.first.run([&] { noteResult("recv", ::recv(channel.in.get(), &byte, 1, 0)); });
}

}  // namespace

void addTimeouts(Scenes& scenes) {
  const auto add = [&](const std::string& name, const std::function<long()>& call) {
    scenes.push_back({"timeout/" + name, [=](Stage& stage) {
                        stage.first.run([&] {
                          const long start = nanosecondsOn(CLOCK_MONOTONIC);
                          noteResult(name, call());
                          noteFact("early", nanosecondsOn(CLOCK_MONOTONIC) - start < kTimeoutNs);
                        });
                      }});
  };
  add("usleep", [] { return ::usleep(kTimeoutNs / 1000); });
  add("nanosleep", [] { return ::nanosleep(&kTimespec, nullptr); });
  add("SYS_nanosleep", [] { return ::syscall(SYS_nanosleep, &kTimespec, nullptr); });
  add("thrd_sleep", [] { return ::thrd_sleep(&kTimespec, nullptr); });
  add("clock_nanosleep", [] {
    const timespec deadline = deadlineIn(kTimeoutNs, CLOCK_MONOTONIC);
    return withErrno(::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr));
  });
  add("poll", [] { return ::poll(nullptr, 0, 1); });
  add("ppoll", [] { return ::ppoll(nullptr, 0, &kTimespec, nullptr); });
  add("select", [] {
    timeval left = kTimeval;
    return ::select(0, nullptr, nullptr, nullptr, &left) + left.tv_usec;
  });
  add("pselect", [] { return ::pselect(0, nullptr, nullptr, nullptr, &kTimespec, nullptr); });
  add("epoll_wait", [] {
    epoll_event event{};
    return ::epoll_wait(Worker::current()->epoll(), &event, 1, 1);
  });
  add("epoll_pwait", [] {
    epoll_event event{};
    const sigset_t mask = setOf(SIGUSR1);
    return ::epoll_pwait(Worker::current()->epoll(), &event, 1, 1, &mask);
  });
  add("epoll_pwait2", [] {
    epoll_event event{};
    const int count = ::epoll_pwait2(Worker::current()->epoll(), &event, 1, &kTimespec, nullptr);
    // Linux has had this call only since 5.11.
    return count == -1 && errno == ENOSYS ? ::nanosleep(&kTimespec, nullptr) : count;
  });
  add("timerfd", [] {
    const support::FileDescriptor timer(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    const itimerspec once{.it_value = kTimespec};
    ::timerfd_settime(timer.get(), 0, &once, nullptr);
    std::uint64_t expirations = 0;
    return ::read(timer.get(), &expirations, sizeof expirations);
  });
  add("futex", [] {
    int word = 0;
    return ::syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &kTimespec);
  });
  add("sigtimedwait", [] {
    const sigset_t set = setOf(SIGUSR1);
    // The kernel ends this call with EINTR at any stray wake-up.
    return TEMP_FAILURE_RETRY(::sigtimedwait(&set, nullptr, &kTimespec));
  });
  add("pthread_cond_timedwait", [] { return waitOnCondition(CLOCK_REALTIME); });
  add("pthread_cond_clockwait", [] { return waitOnCondition(CLOCK_MONOTONIC); });
  add("sem_timedwait", [] { return waitOnSemaphore(CLOCK_REALTIME); });
  add("sem_clockwait", [] { return waitOnSemaphore(CLOCK_MONOTONIC); });
  scenes.push_back({"timeout/SO_RCVTIMEO", timeOutOnSocket});

  scenes.push_back({"timeout/invalid", [](Stage& stage) {
                      const Channel channel;
                      epoll_event event{};
                      const timespec invalid{0, -1};
                      stage.first.run([&] {
                        noteResult("no room", ::epoll_wait(stage.first.epoll(), &event, 0, -1));
                        noteResult("no descriptor", ::epoll_wait(-1, &event, 1, -1));
                        noteResult("no instance", ::epoll_wait(channel.in.get(), &event, 1, -1));
                        noteResult("nanosleep", ::nanosleep(&invalid, nullptr));
                        noteResult("sleep", ::sleep(0));
                      });
                    }});
}

}  // namespace weft::differential
