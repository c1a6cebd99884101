// The calls that block in the kernel. A worker makes them on its own kernel thread, so that its
// core goes on with the other workers.

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "host/interpose/wrapping.h"

namespace {

using weft::host::returnToKernelThread;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int poll(pollfd* fds, nfds_t count, int timeout) {
  if (timeout != 0) returnToKernelThread();
  return WEFT_NEXT(poll)(fds, count, timeout);
}

// What poll() becomes in a program built with _FORTIFY_SOURCE.
int __poll_chk(pollfd* fds, nfds_t count, int timeout, std::size_t size) {
  if (timeout != 0) returnToKernelThread();
  return WEFT_NEXT(__poll_chk)(fds, count, timeout, size);
}

pid_t waitpid(pid_t pid, int* status, int options) {
  if ((options & WNOHANG) == 0) returnToKernelThread();
  return WEFT_NEXT(waitpid)(pid, status, options);
}

// clang-format off
WEFT_ON_KERNEL_THREAD(int, pthread_cond_wait, (pthread_cond_t* c, pthread_mutex_t* m), (c, m))
WEFT_ON_KERNEL_THREAD(int, pthread_cond_timedwait,
    (pthread_cond_t* c, pthread_mutex_t* m, const timespec* t), (c, m, t))
WEFT_ON_KERNEL_THREAD(int, pthread_cond_clockwait,
    (pthread_cond_t* c, pthread_mutex_t* m, clockid_t k, const timespec* t), (c, m, k, t))
WEFT_ON_KERNEL_THREAD(int, pthread_mutex_timedlock,
    (pthread_mutex_t* m, const timespec* t) noexcept, (m, t))
WEFT_ON_KERNEL_THREAD(int, pthread_mutex_clocklock,
    (pthread_mutex_t* m, clockid_t k, const timespec* t) noexcept, (m, k, t))
WEFT_ON_KERNEL_THREAD(int, pthread_barrier_wait, (pthread_barrier_t* b) noexcept, (b))
WEFT_ON_KERNEL_THREAD(int, pthread_join, (pthread_t t, void** result), (t, result))
WEFT_ON_KERNEL_THREAD(int, sem_wait, (sem_t* s), (s))
WEFT_ON_KERNEL_THREAD(int, sem_timedwait, (sem_t* s, const timespec* t), (s, t))
WEFT_ON_KERNEL_THREAD(int, sem_clockwait, (sem_t* s, clockid_t k, const timespec* t), (s, k, t))
WEFT_ON_KERNEL_THREAD(unsigned, sleep, (unsigned seconds), (seconds))
WEFT_ON_KERNEL_THREAD(int, usleep, (useconds_t micros), (micros))
WEFT_ON_KERNEL_THREAD(int, nanosleep, (const timespec* t, timespec* left), (t, left))
WEFT_ON_KERNEL_THREAD(int, clock_nanosleep,
    (clockid_t k, int flags, const timespec* t, timespec* left), (k, flags, t, left))
WEFT_ON_KERNEL_THREAD(int, select,
    (int n, fd_set* r, fd_set* w, fd_set* e, timeval* t), (n, r, w, e, t))
WEFT_ON_KERNEL_THREAD(int, pselect,
    (int n, fd_set* r, fd_set* w, fd_set* e, const timespec* t, const sigset_t* s),
    (n, r, w, e, t, s))
WEFT_ON_KERNEL_THREAD(int, ppoll,
    (pollfd* f, nfds_t n, const timespec* t, const sigset_t* s), (f, n, t, s))
WEFT_ON_KERNEL_THREAD(int, sigwait, (const sigset_t* s, int* number), (s, number))
WEFT_ON_KERNEL_THREAD(int, sigwaitinfo, (const sigset_t* s, siginfo_t* i), (s, i))
WEFT_ON_KERNEL_THREAD(int, sigtimedwait,
    (const sigset_t* s, siginfo_t* i, const timespec* t), (s, i, t))
WEFT_ON_KERNEL_THREAD(int, sigsuspend, (const sigset_t* s), (s))
WEFT_ON_KERNEL_THREAD(int, pause, (), ())
// clang-format on

}  // extern "C"
#pragma GCC visibility pop
