// Counts the locks that a user thread holds, for mayPark(). The locks themselves work as ever.

#include <pthread.h>

#include <cstdint>

#include "clients/wrapping.h"

namespace weft::clients {

const char kLocks = 0;

namespace {

int countIfLocked(int result) {
  // The second is how a robust mutex says that it has been taken over.
  if (result == 0 || result == EOWNERDEAD) countLocks(1);
  return result;
}

int countIfUnlocked(int result) {
  if (result == 0) countLocks(-1);
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists in parentheses.
#define WEFT_LOCKS(name, parameters, arguments) \
  WEFT_WRAPPER int name parameters noexcept { return countIfLocked(WEFT_NEXT(name) arguments); }
// NOLINTEND(bugprone-macro-parentheses)

WEFT_LOCKS(pthread_mutex_lock, (pthread_mutex_t * lock), (lock))
WEFT_LOCKS(pthread_mutex_trylock, (pthread_mutex_t * lock), (lock))
WEFT_LOCKS(pthread_mutex_timedlock, (pthread_mutex_t * lock, const timespec* time), (lock, time))
WEFT_LOCKS(pthread_mutex_clocklock, (pthread_mutex_t * lock, clockid_t clock, const timespec* time),
           (lock, clock, time))
WEFT_LOCKS(pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock))
WEFT_LOCKS(pthread_rwlock_wrlock, (pthread_rwlock_t * lock), (lock))
WEFT_LOCKS(pthread_rwlock_tryrdlock, (pthread_rwlock_t * lock), (lock))
WEFT_LOCKS(pthread_rwlock_trywrlock, (pthread_rwlock_t * lock), (lock))
WEFT_LOCKS(pthread_rwlock_timedrdlock, (pthread_rwlock_t * lock, const timespec* time),
           (lock, time))
WEFT_LOCKS(pthread_rwlock_timedwrlock, (pthread_rwlock_t * lock, const timespec* time),
           (lock, time))
WEFT_LOCKS(pthread_rwlock_clockrdlock,
           (pthread_rwlock_t * lock, clockid_t clock, const timespec* time), (lock, clock, time))
WEFT_LOCKS(pthread_rwlock_clockwrlock,
           (pthread_rwlock_t * lock, clockid_t clock, const timespec* time), (lock, clock, time))

WEFT_WRAPPER int pthread_mutex_unlock(pthread_mutex_t* lock) noexcept {
  return countIfUnlocked(WEFT_NEXT(pthread_mutex_unlock)(lock));
}

WEFT_WRAPPER int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  return countIfUnlocked(WEFT_NEXT(pthread_rwlock_unlock)(lock));
}

// std::call_once() comes here too, and its function may throw.
WEFT_WRAPPER int pthread_once(pthread_once_t* once, void (*function)()) {
  const struct Held {
    Held() { countLocks(1); }
    ~Held() { countLocks(-1); }
  } held;
  return WEFT_NEXT(pthread_once)(once, function);
}

// These three surround the initialisation of a function's static variable. The linker's --wrap
// sends the executable's calls here, which works with a static C++ library too.
extern "C" {

int __real___cxa_guard_acquire(std::int64_t* guard);
void __real___cxa_guard_release(std::int64_t* guard);
void __real___cxa_guard_abort(std::int64_t* guard);

int __wrap___cxa_guard_acquire(std::int64_t* guard) {
  const int mustInitialise = __real___cxa_guard_acquire(guard);
  if (mustInitialise != 0) countLocks(1);
  return mustInitialise;
}

void __wrap___cxa_guard_release(std::int64_t* guard) {
  countLocks(-1);
  __real___cxa_guard_release(guard);
}

void __wrap___cxa_guard_abort(std::int64_t* guard) {
  countLocks(-1);
  __real___cxa_guard_abort(guard);
}

}  // extern "C"

}  // namespace weft::clients
