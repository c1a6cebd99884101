// The functions that libweft-container.so calls, but that libc.so.6 of glibc 2.28 does not have.
// Some were in libpthread or libdl then, and others came later.
//
// The library is linked against a stub of that libc.so.6, so the call of any other such function is
// an error at link time. Add it to the list at the end, and give it a substitute if glibc 2.28 has
// it nowhere.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <string_view>
#include <utility>

#include "host/container/symbol_lookup.h"
#include "host/interpose/wrapping.h"
#include "support/futex.h"
#include "support/raw_syscall.h"

namespace weft::host {
namespace {

// The system call, with the C library's way of reporting errors.
template <long kNumber>
long systemCall(long first, long second, long third, long fourth, long fifth) {
  // Only epoll_pwait2() has a sixth argument, which is the size of a set of signals.
  const long result = support::rawSyscall(kNumber, first, second, third, fourth, fifth, NSIG / 8);
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

template <int kFlags>
long statusOfPath(long path, long status) {
  return systemCall<SYS_newfstatat>(AT_FDCWD, path, status, kFlags, 0);
}

long currentCpu(long cpu, long node) { return systemCall<SYS_getcpu>(cpu, node, 0, 0, 0); }

void closeFrom(int first) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  for (long fd = first; std::cmp_less(fd, limit.rlim_cur); ++fd) {
    support::rawSyscall(SYS_close, fd, 0, 0);
  }
}

std::uint32_t randomNumber() {
  std::uint32_t number = 0;
  TEMP_FAILURE_RETRY(::getrandom(&number, sizeof number, 0));
  return number;
}

// The moment that is `time` on the clock `from`, as a time on the clock `to`.
timespec convert(const timespec& time, clockid_t from, clockid_t to) {
  if (from == to) return time;
  const auto lengthOf = [](const timespec& value) {
    constexpr time_t kLatest = 4'000'000'000;
    return std::chrono::seconds(std::min(value.tv_sec, kLatest)) +
           std::chrono::nanoseconds(value.tv_nsec);
  };
  timespec fromNow{};
  timespec toNow{};
  ::clock_gettime(from, &fromNow);
  ::clock_gettime(to, &toNow);
  return support::toTimespec(std::max(lengthOf(time), lengthOf(fromNow)) - lengthOf(fromNow) +
                             lengthOf(toNow));
}

// A wait until a time on any clock, by way of the function that knows only the time of day.
template <auto kTimedWait, typename... Objects>
int waitByClock(Objects... objects, clockid_t clock, const timespec* time) {
  const timespec converted = convert(*time, clock, CLOCK_REALTIME);
  return kTimedWait(objects..., &converted);
}

int awaitCondition(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                   const timespec* time) {
  // This is glibc's flag for a condition whose timed waits go by CLOCK_MONOTONIC.
  const bool isMonotonic = (__atomic_load_n(&condition->__data.__wrefs, __ATOMIC_RELAXED) & 2) != 0;
  const timespec converted = convert(*time, clock, isMonotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME);
  return ::pthread_cond_timedwait(condition, mutex, &converted);
}

// A process without libpthread has only one thread.
int runOnce(pthread_once_t* state, void (*function)()) {
  if (std::exchange(*state, 1) == 0) function();
  return 0;
}

int unsupported() { return ENOSYS; }

// The wrappers are exported whatever the C library has, and a program that looks for a function at
// run time finds them. So the functions that they wrap have substitutes too.
void* substituteFor(std::string_view name) {
#define WEFT_SUBSTITUTE(function, ...) \
  if (name == #function) return reinterpret_cast<void*>(&__VA_ARGS__);
  WEFT_SUBSTITUTE(_Fork, ::fork)
  WEFT_SUBSTITUTE(arc4random, randomNumber)
  WEFT_SUBSTITUTE(close_range, systemCall<SYS_close_range>)
  WEFT_SUBSTITUTE(closefrom, closeFrom)
  WEFT_SUBSTITUTE(epoll_pwait2, systemCall<SYS_epoll_pwait2>)
  WEFT_SUBSTITUTE(execveat, systemCall<SYS_execveat>)
  WEFT_SUBSTITUTE(fstat, systemCall<SYS_fstat>)
  WEFT_SUBSTITUTE(fstat64, systemCall<SYS_fstat>)
  WEFT_SUBSTITUTE(getcpu, currentCpu)
  WEFT_SUBSTITUTE(gettid, systemCall<SYS_gettid>)
  WEFT_SUBSTITUTE(lstat, statusOfPath<AT_SYMLINK_NOFOLLOW>)
  WEFT_SUBSTITUTE(pidfd_send_signal, systemCall<SYS_pidfd_send_signal>)
  WEFT_SUBSTITUTE(pidfd_spawn, unsupported)
  WEFT_SUBSTITUTE(pidfd_spawnp, unsupported)
  WEFT_SUBSTITUTE(pthread_clockjoin_np, waitByClock<::pthread_timedjoin_np, pthread_t, void**>)
  WEFT_SUBSTITUTE(pthread_cond_clockwait, awaitCondition)
  WEFT_SUBSTITUTE(pthread_mutex_clocklock, waitByClock<::pthread_mutex_timedlock, pthread_mutex_t*>)
  WEFT_SUBSTITUTE(pthread_once, runOnce)
  WEFT_SUBSTITUTE(pthread_rwlock_clockrdlock,
                  waitByClock<::pthread_rwlock_timedrdlock, pthread_rwlock_t*>)
  WEFT_SUBSTITUTE(pthread_rwlock_clockwrlock,
                  waitByClock<::pthread_rwlock_timedwrlock, pthread_rwlock_t*>)
  WEFT_SUBSTITUTE(sched_getattr, systemCall<SYS_sched_getattr>)
  WEFT_SUBSTITUTE(sched_setattr, systemCall<SYS_sched_setattr>)
  WEFT_SUBSTITUTE(sem_clockwait, waitByClock<::sem_timedwait, sem_t*>)
  WEFT_SUBSTITUTE(stat, statusOfPath<0>)
  WEFT_SUBSTITUTE(tgkill, systemCall<SYS_tgkill>)
#undef WEFT_SUBSTITUTE
  // These differ from the functions without the prefix only in that they read "0b101" as a number.
  constexpr std::string_view kC23 = "__isoc23_";
  return name.starts_with(kC23) ? findInLaterObjects(&name[kC23.size()]) : nullptr;
}

}  // namespace
}  // namespace weft::host

extern "C" {

// The C++ library uses atomic operations unless this is set.
char __libc_single_threaded = 0;

// These three serve originals.cc. It names a version only to avoid an obsolete one, and searches
// from the start only for a sanitizer's wrappers, which come after this library's anyway.
void* dlsym(void* handle, const char* name) noexcept {
  if (handle != RTLD_NEXT) return nullptr;
  void* const found = weft::host::findInLaterObjects(name);
  return found != nullptr ? found : weft::host::substituteFor(name);
}
void* dlvsym(void* handle, const char* name, const char* /*version*/) noexcept {
  return dlsym(handle, name);
}
char* dlerror() noexcept { return nullptr; }

}  // extern "C"

// Defines `name`, for this library alone, as a jump to what dlsym() above finds.
#define WEFT_FOUND_AT_RUN_TIME(name)      \
  WEFT_REDIRECT(name, [](const long*) {}) \
  asm(".hidden " #name);

WEFT_FOUND_AT_RUN_TIME(__isoc23_sscanf)
WEFT_FOUND_AT_RUN_TIME(__isoc23_strtol)
WEFT_FOUND_AT_RUN_TIME(__isoc23_strtoll)
WEFT_FOUND_AT_RUN_TIME(__isoc23_strtoul)
WEFT_FOUND_AT_RUN_TIME(__isoc23_strtoull)
WEFT_FOUND_AT_RUN_TIME(arc4random)
WEFT_FOUND_AT_RUN_TIME(fstat)
WEFT_FOUND_AT_RUN_TIME(fstat64)
WEFT_FOUND_AT_RUN_TIME(getcpu)
WEFT_FOUND_AT_RUN_TIME(lstat)
WEFT_FOUND_AT_RUN_TIME(mtx_unlock)
WEFT_FOUND_AT_RUN_TIME(pthread_attr_getaffinity_np)
WEFT_FOUND_AT_RUN_TIME(pthread_attr_getstacksize)
WEFT_FOUND_AT_RUN_TIME(pthread_attr_setstacksize)
WEFT_FOUND_AT_RUN_TIME(pthread_detach)
WEFT_FOUND_AT_RUN_TIME(pthread_getspecific)
WEFT_FOUND_AT_RUN_TIME(pthread_key_create)
WEFT_FOUND_AT_RUN_TIME(pthread_key_delete)
WEFT_FOUND_AT_RUN_TIME(pthread_once)
WEFT_FOUND_AT_RUN_TIME(pthread_rwlock_tryrdlock)
WEFT_FOUND_AT_RUN_TIME(pthread_rwlock_trywrlock)
WEFT_FOUND_AT_RUN_TIME(pthread_rwlock_unlock)
WEFT_FOUND_AT_RUN_TIME(pthread_setspecific)
WEFT_FOUND_AT_RUN_TIME(pthread_spin_trylock)
WEFT_FOUND_AT_RUN_TIME(pthread_testcancel)
WEFT_FOUND_AT_RUN_TIME(stat)
