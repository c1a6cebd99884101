// User threads. They are scheduled cooperatively: one keeps its core until it yields, waits or
// ends, and after any such call it may be on another kernel thread.
//
// Plain kernel threads may call everything here too. Nothing here may be called from a signal
// handler.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string_view>
#include <utility>

#include "weft/deadline.h"
#include "weft/detail/closure.h"
#include "weft/detail/export.h"

namespace weft {

namespace detail {
struct Thread;
struct ThreadIdAccess;
}  // namespace detail

// Names a thread. It owns nothing, may be copied or dropped freely, and stays safe to use after
// its thread has ended.
class ThreadId {
 public:
  // Names no thread.
  constexpr ThreadId() = default;

  explicit operator bool() const { return thread_ != nullptr; }
  bool operator==(const ThreadId&) const = default;

 private:
  friend struct detail::ThreadIdAccess;
  detail::Thread* thread_ = nullptr;
  std::uint64_t generation_ = 0;
};

// The core policy maps each class below kPolicyClasses to the cores that its threads run on.
using ThreadClass = int;
inline constexpr ThreadClass kDefaultClass = 0;
inline constexpr ThreadClass kPolicyClasses = 62;

// Under every policy: a thread with a core to itself, on top of those that the policy asks for.
// Creating one waits up to 100 ms, whatever the deadline, for that core to be granted and emptied.
// It fails if there are as many such threads as the process could have cores, or 192. While its
// core is not granted it runs on the shared core.
inline constexpr ThreadClass kExclusiveClass = 62;

// Under every policy: a thread that never runs on a core with threads of another class. All share
// one kernel thread on the process's ordinary CPUs, and count as no load.
inline constexpr ThreadClass kBackgroundClass = 63;

inline constexpr ThreadClass kThreadClasses = 64;

namespace detail {
WEFT_API ThreadId create(ThreadClass threadClass, const Closure& closure);
WEFT_API ThreadId createOrWait(ThreadClass threadClass, const Closure& closure, Deadline deadline);
WEFT_API ThreadId createOrWait(ThreadClass threadClass, const Closure& closure, Deadline deadline,
                               const std::stop_token& stop);
}  // namespace detail

// Starts `function` on the less loaded of two cores picked at random for `threadClass`.
//
// Returns a false id if those cores all have 56 active threads, or no stack can be had. Throws
// std::logic_error if no runtime is running or the class is out of range. An rvalue `function` is
// consumed in every case.
//
// A function of up to 48 bytes with a noexcept move constructor (which must not wait) reaches its
// core in one cache line; any other goes through the heap. It is destroyed on its thread, before
// join() returns. An exception that escapes it ends the process; see async() for the alternative.
template <typename Function>
[[nodiscard]] ThreadId createThreadWithClass(ThreadClass threadClass, Function&& function) {
  auto packed = detail::pack(std::forward<Function>(function));
  return detail::create(threadClass, detail::describe(packed));
}

template <typename Function>
[[nodiscard]] ThreadId createThread(Function&& function) {
  return createThreadWithClass(kDefaultClass, std::forward<Function>(function));
}

// Like createThreadWithClass(), but waits for room. The id is false only after the deadline.
//
// The caller takes its turn with the threads that wait for a slot, so busy threads cannot keep it
// waiting for ever. It waits for a stack or an exclusive core until another thread ends. With no
// deadline, it throws std::system_error instead where that is hopeless: if the process can have no
// exclusive core beyond the caller's, or no stack at all, or if it can have no further stack and
// for two seconds all other user threads have waited only for other threads.
template <typename Function>
ThreadId createThreadOrWait(Function&& function, ThreadClass threadClass = kDefaultClass,
                            Deadline deadline = {}) {
  auto packed = detail::pack(std::forward<Function>(function));
  return detail::createOrWait(threadClass, detail::describe(packed), deadline);
}

// The same, but the id is also false if a stop is requested before the thread has been created.
template <typename Function>
[[nodiscard]] ThreadId createThreadOrWait(Function&& function, ThreadClass threadClass,
                                          Deadline deadline, const std::stop_token& stop) {
  auto packed = detail::pack(std::forward<Function>(function));
  return detail::createOrWait(threadClass, detail::describe(packed), deadline, stop);
}

// Waits for `thread` to end; false at the deadline or a stop. Any number of threads may join it, or
// none. A false id counts as ended. Throws std::logic_error if the thread is the caller, or was
// left behind by fork().
WEFT_API bool join(ThreadId thread, Deadline deadline = {});
WEFT_API bool join(ThreadId thread, Deadline deadline, const std::stop_token& stop);

// The caller's own id.
WEFT_API ThreadId thisThread();

// Lets the other runnable threads of this core have a turn.
WEFT_API void yield() noexcept;

// Waits for a signal(); false at the deadline or a stop, and never true without a signal. A signal
// is kept until its thread next blocks, across any other wait. Several that arrive meanwhile count
// as one.
WEFT_API bool block(Deadline deadline = {}) noexcept;
WEFT_API bool block(Deadline deadline, const std::stop_token& stop) noexcept;

// Ends `thread`'s current or next block(), which then sees all that the caller wrote before.
// Does nothing if the thread has ended.
WEFT_API void signal(ThreadId thread) noexcept;

// Returns no sooner than `deadline`, whatever signals arrive.
WEFT_API void sleep(Deadline deadline) noexcept;
// The same, but a stop ends it early. False if a stop has been requested.
WEFT_API bool sleep(Deadline deadline, const std::stop_token& stop) noexcept;

// Names the caller in stall and stack overflow reports. The first 31 bytes are kept.
WEFT_API void setThreadName(std::string_view name) noexcept;

}  // namespace weft
