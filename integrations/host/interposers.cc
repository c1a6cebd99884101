// The C library functions that a hosted server reaches through this library first.

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <new>
#include <optional>
#include <string_view>

#include "descriptors.h"
#include "host/hostable.h"
#include "hosted_runtime.h"
#include "lock_waits.h"
#include "main_thread.h"
#include "support/error.h"
#include "worker.h"

namespace {

using weft::host::lift;
using weft::host::Worker;

void* findNext(const char* name) {
  // Older C libraries answer an unversioned lookup of the condition functions with obsolete ones.
  const bool condition = std::string_view(name).starts_with("pthread_cond_");
  void* function = condition ? ::dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : nullptr;
  if (function == nullptr) function = ::dlsym(RTLD_NEXT, name);
  WEFT_CHECK(function != nullptr, "the C library lacks a function that the host library wraps");
  return function;
}

void goHome() {
  if (Worker* worker = Worker::away()) worker->goHome();
}

// Nothing, with the thread at home, if the C library must answer instead. A negative timeout is
// none.
std::optional<int> waitAsUserThread(int epoll, epoll_event* events, int capacity,
                                    std::chrono::nanoseconds timeout) {
  Worker* const worker = Worker::current();
  // A thread that only ever polls is not worth adopting.
  if (worker == nullptr || (timeout.count() == 0 && Worker::away() == nullptr)) return std::nullopt;
  return worker->wait(epoll, events, capacity, timeout.count() < 0 ? weft::Deadline() : timeout);
}

struct StartRoutine {
  void* (*function)(void*);
  void* argument;
};

void* runWorker(void* start) {
  const StartRoutine routine = *std::unique_ptr<StartRoutine>(static_cast<StartRoutine*>(start));
  Worker worker;
  return routine.function(routine.argument);
}

weft::host::Main programMain = nullptr;

int hostedMain(int argc, char** argv, char** environment) {
  return weft::host::runMain(programMain, argc, argv, environment);
}

// A script that `weft run` started may end by becoming a program that cannot be hosted.
void prepareExec(const char* path) {
  goHome();
  if (weft::host::isTheCommand()) weft::host::warnIfUnhostable(path);
}

template <typename Lock>
int lockAsWorker(Lock* lock, int (*tryLock)(Lock*), int (*waitForLock)(Lock*),
                 const void* mutexCaller = nullptr) {
  if (Worker* worker = Worker::away()) {
    int result = tryLock(lock);
    if (result == EBUSY) [[unlikely]] {
      result = weft::host::awaitLock(*worker, mutexCaller, [=] { return tryLock(lock); });
    }
    if (result != EBUSY) return result;
  }
  return waitForLock(lock);
}

}  // namespace

// The C library's own `name`. Threads that race here all store the same pointer.
#define WEFT_NEXT(name)                                          \
  ([] {                                                          \
    static std::atomic<void*> cached{nullptr};                   \
    void* found = cached.load(std::memory_order_relaxed);        \
    if (found == nullptr) cached.store(found = findNext(#name)); \
    return reinterpret_cast<decltype(&(name))>(found);           \
  }())

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define WEFT_AT_HOME(Result, name, parameters, arguments) \
  Result name parameters {                                \
    goHome();                                             \
    return WEFT_NEXT(name) arguments;                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(default)
extern "C" {

int __libc_start_main(weft::host::Main main, int argc, char** argv, void (*init)(), void (*fini)(),
                      void (*loaderFini)(), void* stackEnd) {
  programMain = main;
  return WEFT_NEXT(__libc_start_main)(hostedMain, argc, argv, init, fini, loaderFini, stackEnd);
}

int epoll_wait(int epoll, epoll_event* events, int capacity, int timeout) {
  const auto count = waitAsUserThread(epoll, events, capacity, std::chrono::milliseconds(timeout));
  return count ? *count : WEFT_NEXT(epoll_wait)(epoll, events, capacity, timeout);
}

int epoll_pwait(int epoll, epoll_event* events, int capacity, int timeout, const sigset_t* mask) {
  if (mask == nullptr) return epoll_wait(epoll, events, capacity, timeout);
  goHome();
  return WEFT_NEXT(epoll_pwait)(epoll, events, capacity, timeout, mask);
}

#if __GLIBC_PREREQ(2, 35)
int epoll_pwait2(int epoll, epoll_event* events, int capacity, const timespec* timeout,
                 const sigset_t* mask) {
  using namespace std::chrono;
  // The kernel deals with a timeout that is invalid, or too long to count in nanoseconds.
  const bool ordinary = timeout == nullptr ||
                        (timeout->tv_sec >= 0 && timeout->tv_sec < seconds(years(100)).count() &&
                         timeout->tv_nsec >= 0 && timeout->tv_nsec < std::nano::den);
  if (mask == nullptr && ordinary) {
    const auto length =
        timeout != nullptr ? seconds(timeout->tv_sec) + nanoseconds(timeout->tv_nsec) : -1ns;
    if (const auto count = waitAsUserThread(epoll, events, capacity, length)) return *count;
  }
  goHome();
  return WEFT_NEXT(epoll_pwait2)(epoll, events, capacity, timeout, mask);
}
#endif

int epoll_create(int size) noexcept {
  const int fd = lift(WEFT_NEXT(epoll_create)(size));
  if (fd >= 0) Worker::forgetDescriptor(fd);
  return fd;
}

int epoll_create1(int flags) noexcept {
  const int fd = lift(WEFT_NEXT(epoll_create1)(flags));
  if (fd >= 0) Worker::forgetDescriptor(fd);
  return fd;
}

int eventfd(unsigned count, int flags) noexcept { return lift(WEFT_NEXT(eventfd)(count, flags)); }

int pipe2(int fds[2], int flags) noexcept {
  if (WEFT_NEXT(pipe2)(fds, flags) != 0) return -1;
  fds[0] = lift(fds[0]);
  fds[1] = lift(fds[1]);
  return 0;
}

int setrlimit(__rlimit_resource_t resource, const rlimit* limit) noexcept {
  const rlimit given = resource == RLIMIT_NOFILE ? weft::host::withRoomToLift(*limit) : *limit;
  return WEFT_NEXT(setrlimit)(resource, &given);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) noexcept {
  const auto create = WEFT_NEXT(pthread_create);
  if (weft::host::isStartingRuntime()) return create(thread, attributes, function, argument);
  goHome();
  weft::host::prepareForThread();
  auto* const start = new (std::nothrow) StartRoutine{function, argument};
  const int result = start != nullptr ? create(thread, attributes, runWorker, start) : EAGAIN;
  if (result != 0) delete start;
  return result;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return lockAsWorker(mutex, pthread_mutex_trylock, WEFT_NEXT(pthread_mutex_lock),
                      __builtin_return_address(0));
}
int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return lockAsWorker(lock, pthread_rwlock_tryrdlock, WEFT_NEXT(pthread_rwlock_rdlock));
}
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return lockAsWorker(lock, pthread_rwlock_trywrlock, WEFT_NEXT(pthread_rwlock_wrlock));
}

int poll(pollfd* fds, nfds_t count, int timeout) {
  if (timeout != 0) goHome();
  return WEFT_NEXT(poll)(fds, count, timeout);
}

// What poll() becomes in a program built with _FORTIFY_SOURCE.
int __poll_chk(pollfd* fds, nfds_t count, int timeout, std::size_t size) {
  if (timeout != 0) goHome();
  return WEFT_NEXT(__poll_chk)(fds, count, timeout, size);
}

void pthread_exit(void* result) {
  goHome();
  WEFT_NEXT(pthread_exit)(result);
  __builtin_unreachable();
}

void exit(int status) noexcept {
  goHome();
  weft::host::noteExit(status);
  WEFT_NEXT(exit)(status);
  __builtin_unreachable();
}

// Signal handlers call this, so it may look nothing up.
void _exit(int status) {
  weft::host::noteExit(status);
  ::_Exit(status);
}

pid_t waitpid(pid_t pid, int* status, int options) {
  if ((options & WNOHANG) == 0) goHome();
  return WEFT_NEXT(waitpid)(pid, status, options);
}

int execv(const char* path, char* const arguments[]) noexcept {
  prepareExec(path);
  return WEFT_NEXT(execv)(path, arguments);
}

int execve(const char* path, char* const arguments[], char* const environment[]) noexcept {
  prepareExec(path);
  return WEFT_NEXT(execve)(path, arguments, environment);
}

int execvp(const char* file, char* const arguments[]) noexcept {
  // A bare name is not the file of that name in this folder.
  prepareExec(std::string_view(file).find('/') != std::string_view::npos ? file : "");
  return WEFT_NEXT(execvp)(file, arguments);
}

// clang-format off

// Calls that wait.
WEFT_AT_HOME(int, pthread_cond_wait, (pthread_cond_t* c, pthread_mutex_t* m), (c, m))
WEFT_AT_HOME(int, pthread_cond_timedwait,
             (pthread_cond_t* c, pthread_mutex_t* m, const timespec* t), (c, m, t))
WEFT_AT_HOME(int, pthread_cond_clockwait,
             (pthread_cond_t* c, pthread_mutex_t* m, clockid_t k, const timespec* t), (c, m, k, t))
WEFT_AT_HOME(int, pthread_mutex_timedlock, (pthread_mutex_t* m, const timespec* t) noexcept, (m, t))
WEFT_AT_HOME(int, pthread_mutex_clocklock,
             (pthread_mutex_t* m, clockid_t k, const timespec* t) noexcept, (m, k, t))
WEFT_AT_HOME(int, pthread_barrier_wait, (pthread_barrier_t* b) noexcept, (b))
WEFT_AT_HOME(int, pthread_join, (pthread_t t, void** result), (t, result))
WEFT_AT_HOME(int, sem_wait, (sem_t* s), (s))
WEFT_AT_HOME(int, sem_timedwait, (sem_t* s, const timespec* t), (s, t))
WEFT_AT_HOME(int, sem_clockwait, (sem_t* s, clockid_t k, const timespec* t), (s, k, t))
WEFT_AT_HOME(unsigned, sleep, (unsigned seconds), (seconds))
WEFT_AT_HOME(int, usleep, (useconds_t micros), (micros))
WEFT_AT_HOME(int, nanosleep, (const timespec* t, timespec* left), (t, left))
WEFT_AT_HOME(int, clock_nanosleep,
             (clockid_t k, int flags, const timespec* t, timespec* left), (k, flags, t, left))
WEFT_AT_HOME(int, select, (int n, fd_set* r, fd_set* w, fd_set* e, timeval* t), (n, r, w, e, t))
WEFT_AT_HOME(int, pselect,
             (int n, fd_set* r, fd_set* w, fd_set* e, const timespec* t, const sigset_t* s),
             (n, r, w, e, t, s))
WEFT_AT_HOME(int, ppoll, (pollfd* f, nfds_t n, const timespec* t, const sigset_t* s), (f, n, t, s))
WEFT_AT_HOME(int, sigwait, (const sigset_t* s, int* number), (s, number))
WEFT_AT_HOME(int, sigwaitinfo, (const sigset_t* s, siginfo_t* i), (s, i))
WEFT_AT_HOME(int, sigtimedwait, (const sigset_t* s, siginfo_t* i, const timespec* t), (s, i, t))
WEFT_AT_HOME(int, sigsuspend, (const sigset_t* s), (s))
WEFT_AT_HOME(int, pause, (), ())

// Calls that act on the calling kernel thread, or pass its CPUs and signal mask on.
WEFT_AT_HOME(int, raise, (int number) noexcept, (number))
WEFT_AT_HOME(int, pthread_kill, (pthread_t t, int number) noexcept, (t, number))
WEFT_AT_HOME(int, pthread_sigmask, (int how, const sigset_t* s, sigset_t* o) noexcept, (how, s, o))
WEFT_AT_HOME(int, sigprocmask, (int how, const sigset_t* s, sigset_t* o) noexcept, (how, s, o))
WEFT_AT_HOME(int, sched_setaffinity, (pid_t p, size_t n, const cpu_set_t* s) noexcept, (p, n, s))
WEFT_AT_HOME(pid_t, fork, () noexcept, ())
WEFT_AT_HOME(int, system, (const char* command), (command))
WEFT_AT_HOME(FILE*, popen, (const char* command, const char* mode), (command, mode))
WEFT_AT_HOME(int, posix_spawn,
             (pid_t* pid, const char* p, const posix_spawn_file_actions_t* f,
              const posix_spawnattr_t* t, char* const a[], char* const e[]), (pid, p, f, t, a, e))
WEFT_AT_HOME(int, posix_spawnp,
             (pid_t* pid, const char* p, const posix_spawn_file_actions_t* f,
              const posix_spawnattr_t* t, char* const a[], char* const e[]), (pid, p, f, t, a, e))

// clang-format on

}  // extern "C"
#pragma GCC visibility pop
