#pragma once

#include <cstdint>
#include <memory>

#include "weft/detail/export.h"

namespace weft {

namespace detail {
// A key that is in use for ever.
WEFT_API std::uint64_t newLocalKey() noexcept;
// A key that is in use until it is retired. Threads may then destroy their values for it.
WEFT_API std::uint64_t newRetirableLocalKey() noexcept;
WEFT_API void retireLocalKey(std::uint64_t key) noexcept;
// The calling thread's value for `key`, or null.
WEFT_API void* findLocal(std::uint64_t key) noexcept;
// Replaces that value without destroying it. `destroy` may be null.
WEFT_API void storeLocal(std::uint64_t key, void* value, void (*destroy)(void*));
}  // namespace detail

// One Value for each thread, user or plain. Use it instead of thread_local, which belongs to the
// kernel thread and so changes under a user thread whenever that yields or waits.
//
// A thread's value is value-initialised at its first use there. It is destroyed on that thread,
// newest first, before join() returns, even if this object is gone by then. So that the values of
// objects that are gone do not pile up, a thread that has 32 or more values may destroy those
// earlier, during its first use of another ThreadLocal. A lookup takes constant time.
template <typename Value>
class ThreadLocal {
 public:
  ThreadLocal() = default;
  ThreadLocal(const ThreadLocal&) = delete;
  ThreadLocal& operator=(const ThreadLocal&) = delete;
  ~ThreadLocal() { detail::retireLocalKey(key_); }

  Value& operator*() const {
    if (void* found = detail::findLocal(key_)) return *static_cast<Value*>(found);
    auto value = std::make_unique<Value>();
    detail::storeLocal(key_, value.get(), [](void* stored) { delete static_cast<Value*>(stored); });
    return *value.release();
  }
  Value* operator->() const { return std::addressof(**this); }

 private:
  const std::uint64_t key_ = detail::newRetirableLocalKey();
};

}  // namespace weft
