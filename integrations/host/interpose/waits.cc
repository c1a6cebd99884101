// The calls that block in the kernel. A worker makes them on its own kernel thread, so that its
// core goes on with the other workers.
//
// A worker stays on its core for calls that block only at times, such as read(), connect() and file
// I/O. A server makes those for every request. If one does block, the Supervisor gets the other
// workers moving.

#include <sys/file.h>
#include <sys/wait.h>

#include "host/interpose/wrapping.h"

namespace {

using weft::host::Departure;
using weft::host::returnToKernelThread;

void unlessTimeoutIsZero(const long* arguments) {
  if (static_cast<int>(arguments[2]) != 0) returnToKernelThread(Departure::kWait);
}

// The flag is in the argument with this index.
template <int kIndex, int kFlag>
void unlessFlagged(const long* arguments) {
  if ((arguments[kIndex] & kFlag) == 0) returnToKernelThread(Departure::kWait);
}

}  // namespace

// Descriptors. The names that end in _chk are what a program built with _FORTIFY_SOURCE calls.
WEFT_REDIRECT(poll, unlessTimeoutIsZero)
WEFT_REDIRECT(__poll_chk, unlessTimeoutIsZero)
WEFT_ON_KERNEL_THREAD(ppoll, kWait)
WEFT_ON_KERNEL_THREAD(__ppoll_chk, kWait)
WEFT_ON_KERNEL_THREAD(select, kWait)
WEFT_ON_KERNEL_THREAD(pselect, kWait)
WEFT_ON_KERNEL_THREAD(aio_suspend, kWait)
WEFT_ON_KERNEL_THREAD(aio_suspend64, kWait)
WEFT_ON_KERNEL_THREAD(lio_listio, kWait)
WEFT_ON_KERNEL_THREAD(lio_listio64, kWait)
WEFT_ON_KERNEL_THREAD(tcdrain, kWait)

// Time.
WEFT_ON_KERNEL_THREAD(sleep, kWait)
WEFT_ON_KERNEL_THREAD(usleep, kWait)
WEFT_ON_KERNEL_THREAD(nanosleep, kWait)
WEFT_ON_KERNEL_THREAD(clock_nanosleep, kWait)
WEFT_ON_KERNEL_THREAD(thrd_sleep, kWait)

// Other threads. locks.cc has the locks that are worth a short wait, and threads.cc pthread_join().
WEFT_ON_KERNEL_THREAD(pthread_cond_wait, kWait)
WEFT_ON_KERNEL_THREAD(pthread_cond_timedwait, kWait)
WEFT_ON_KERNEL_THREAD(pthread_cond_clockwait, kWait)
WEFT_ON_KERNEL_THREAD(pthread_mutex_timedlock, kWait)
WEFT_ON_KERNEL_THREAD(pthread_mutex_clocklock, kWait)
WEFT_ON_KERNEL_THREAD(pthread_rwlock_timedrdlock, kWait)
WEFT_ON_KERNEL_THREAD(pthread_rwlock_timedwrlock, kWait)
WEFT_ON_KERNEL_THREAD(pthread_rwlock_clockrdlock, kWait)
WEFT_ON_KERNEL_THREAD(pthread_rwlock_clockwrlock, kWait)
WEFT_ON_KERNEL_THREAD(pthread_barrier_wait, kWait)
WEFT_ON_KERNEL_THREAD(pthread_timedjoin_np, kWait)
WEFT_ON_KERNEL_THREAD(pthread_clockjoin_np, kWait)
WEFT_ON_KERNEL_THREAD(sem_wait, kWait)
WEFT_ON_KERNEL_THREAD(sem_timedwait, kWait)
WEFT_ON_KERNEL_THREAD(sem_clockwait, kWait)
WEFT_ON_KERNEL_THREAD(cnd_wait, kWait)
WEFT_ON_KERNEL_THREAD(cnd_timedwait, kWait)
WEFT_ON_KERNEL_THREAD(mtx_timedlock, kWait)
WEFT_ON_KERNEL_THREAD(thrd_join, kWait)

// Other processes. sockets.cc has fcntl().
WEFT_REDIRECT(waitpid, (unlessFlagged<2, WNOHANG>))
WEFT_REDIRECT(wait4, (unlessFlagged<2, WNOHANG>))
WEFT_REDIRECT(wait3, (unlessFlagged<1, WNOHANG>))
WEFT_REDIRECT(waitid, (unlessFlagged<3, WNOHANG>))
WEFT_REDIRECT(flock, (unlessFlagged<1, LOCK_NB | LOCK_UN>))
WEFT_ON_KERNEL_THREAD(wait, kWait)
WEFT_ON_KERNEL_THREAD(pclose, kWait)
WEFT_ON_KERNEL_THREAD(lockf, kWait)
WEFT_ON_KERNEL_THREAD(lockf64, kWait)
WEFT_ON_KERNEL_THREAD(semop, kWait)
WEFT_ON_KERNEL_THREAD(semtimedop, kWait)
WEFT_ON_KERNEL_THREAD(msgrcv, kWait)
WEFT_ON_KERNEL_THREAD(msgsnd, kWait)
WEFT_ON_KERNEL_THREAD(mq_receive, kWait)
WEFT_ON_KERNEL_THREAD(mq_timedreceive, kWait)
WEFT_ON_KERNEL_THREAD(mq_send, kWait)
WEFT_ON_KERNEL_THREAD(mq_timedsend, kWait)

// Name servers.
WEFT_ON_KERNEL_THREAD(getaddrinfo, kWait)
WEFT_ON_KERNEL_THREAD(getnameinfo, kWait)
WEFT_ON_KERNEL_THREAD(gai_suspend, kWait)
WEFT_ON_KERNEL_THREAD(gethostbyname, kWait)
WEFT_ON_KERNEL_THREAD(gethostbyname_r, kWait)
WEFT_ON_KERNEL_THREAD(gethostbyname2, kWait)
WEFT_ON_KERNEL_THREAD(gethostbyname2_r, kWait)
WEFT_ON_KERNEL_THREAD(gethostbyaddr, kWait)
WEFT_ON_KERNEL_THREAD(gethostbyaddr_r, kWait)
WEFT_ON_KERNEL_THREAD(res_query, kWait)
WEFT_ON_KERNEL_THREAD(res_nquery, kWait)
WEFT_ON_KERNEL_THREAD(res_search, kWait)
WEFT_ON_KERNEL_THREAD(res_nsearch, kWait)
WEFT_ON_KERNEL_THREAD(res_send, kWait)
WEFT_ON_KERNEL_THREAD(res_nsend, kWait)
