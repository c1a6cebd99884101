// Taking a lock, which a worker first tries to do without leaving its core.

#include <pthread.h>
#include <threads.h>

#include <cerrno>

#include "host/interpose/wrapping.h"
#include "host/worker/lock_waits.h"

namespace {

using weft::host::Worker;

template <typename Lock>
int lockAsWorker(Lock* lock, int (*tryLock)(Lock*), int (*waitForLock)(Lock*),
                 const weft::host::MutexRequest& request = {}) {
  if (Worker* worker = Worker::onCore()) {
    int result = tryLock(lock);
    if (result == EBUSY) [[unlikely]] {
      result = weft::host::awaitLock(*worker, request, [=] { return tryLock(lock); });
    }
    if (result != EBUSY) return result;
  }
  return waitForLock(lock);
}

// The kernel takes part in a mutex that inherits priority or has a priority ceiling, and goes by
// the calling kernel thread. These are glibc's flags for the two kinds.
void prepareFor(const pthread_mutex_t& mutex) {
  constexpr int kInheritsPriority = 32;
  constexpr int kHasCeiling = 64;
  if ((mutex.__data.__kind & (kInheritsPriority | kHasCeiling)) != 0) [[unlikely]] {
    weft::host::returnToKernelThread(weft::host::Departure::kLock);
  }
}

// This is looked up as the library loads, and is null before that. An allocator may unlock a mutex
// earlier, while it is not ready for the allocation that a lookup can make.
const auto unlockMutex = WEFT_NEXT(pthread_mutex_unlock);

// None of C11's own results is EBUSY.
int tryLockC11(mtx_t* mutex) {
  const int result = WEFT_NEXT(mtx_trylock)(mutex);
  return result == thrd_busy ? EBUSY : result;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  // Otherwise prepareFor() would fetch the line from another CPU, and the lock would do so again.
  __builtin_prefetch(mutex, 1);
  prepareFor(*mutex);
  return lockAsWorker(mutex, WEFT_NEXT(pthread_mutex_trylock), WEFT_NEXT(pthread_mutex_lock),
                      {mutex, __builtin_return_address(0)});
}
int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  prepareFor(*mutex);
  return WEFT_NEXT(pthread_mutex_trylock)(mutex);
}
int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  prepareFor(*mutex);
  if (unlockMutex == nullptr) [[unlikely]] {
    // In glibc, this is the same function with other error numbers.
    return ::mtx_unlock(reinterpret_cast<mtx_t*>(mutex)) == thrd_success ? 0 : EPERM;
  }
  const int result = unlockMutex(mutex);
  weft::host::PriorityBorrower::endLoan();
  return result;
}
int mtx_lock(mtx_t* mutex) { return lockAsWorker(mutex, tryLockC11, WEFT_NEXT(mtx_lock)); }
int pthread_spin_lock(pthread_spinlock_t* lock) noexcept {
  return lockAsWorker(lock, pthread_spin_trylock, WEFT_NEXT(pthread_spin_lock));
}
int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return lockAsWorker(lock, pthread_rwlock_tryrdlock, WEFT_NEXT(pthread_rwlock_rdlock));
}
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return lockAsWorker(lock, pthread_rwlock_trywrlock, WEFT_NEXT(pthread_rwlock_wrlock));
}

}  // extern "C"
#pragma GCC visibility pop
