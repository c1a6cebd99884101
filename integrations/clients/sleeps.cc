// Waiting for time to pass, or for a kernel thread to end.

#include <pthread.h>
#include <unistd.h>

#include "clients/wrapping.h"
#include "weft/blocking_call.h"

namespace weft::clients {

const char kSleeps = 0;

namespace {

// Does what nanosleep() does.
int sleepFor(const timespec& time, timespec* left) {
  const Deadline end = after(time);
  const long result = serveCall([&] { return awaitEvents({}, end); });
  if (result != 0 && left != nullptr) *left = end.isNever() ? time : timeUntil(end);
  return static_cast<int>(result);
}

// The clock may be set back meanwhile, so it is read again after each sleep.
long sleepUntil(clockid_t clock, const timespec& time) {
  for (;;) {
    timespec now{};
    ::clock_gettime(clock, &now);
    timespec left{time.tv_sec - now.tv_sec, time.tv_nsec - now.tv_nsec};
    if (left.tv_nsec < 0) left = {left.tv_sec - 1, left.tv_nsec + 1'000'000'000};
    if (left.tv_sec < 0) return 0;
    if (const long failure = awaitEvents({}, after(left))) return failure;
  }
}

bool isServed(const timespec* time) {
  return isCallerServed() && time != nullptr && isValid(*time);
}

}  // namespace

WEFT_WRAPPER int nanosleep(const timespec* time, timespec* left) {
  return isServed(time) ? sleepFor(*time, left) : WEFT_NEXT(nanosleep)(time, left);
}

WEFT_WRAPPER int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  const bool isOrdinary =
      clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME;
  if (!isOrdinary || !isServed(time)) return WEFT_NEXT(clock_nanosleep)(clock, flags, time, left);
  const long result = (flags & TIMER_ABSTIME) != 0
                          ? serveCall([&] { return sleepUntil(clock, *time); })
                          : sleepFor(*time, left);
  return result == 0 ? 0 : errno;
}

WEFT_WRAPPER int usleep(useconds_t microseconds) {
  if (!isCallerServed()) return WEFT_NEXT(usleep)(microseconds);
  return sleepFor({microseconds / 1'000'000, microseconds % 1'000'000 * 1000L}, nullptr);
}

WEFT_WRAPPER unsigned sleep(unsigned seconds) {
  if (!isCallerServed()) return WEFT_NEXT(sleep)(seconds);
  timespec left{};
  sleepFor({seconds, 0}, &left);
  return static_cast<unsigned>(left.tv_sec) + (left.tv_nsec != 0 ? 1 : 0);
}

// libcurl looks up each name on a thread of its own, and then joins that. No limit ends a join,
// because callers do not expect it to fail.
WEFT_WRAPPER int pthread_join(pthread_t thread, void** value) {
  const auto call = [&] { return WEFT_NEXT(pthread_join)(thread, value); };
  return mayPark() ? static_cast<int>(serveCall([&] { return runBlocking(call); })) : call();
}

}  // namespace weft::clients
