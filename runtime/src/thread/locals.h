// The values that a thread holds for ThreadLocal objects. Only that thread calls these functions.
#pragma once

#include <cstdint>

#include "thread/thread_record.h"

namespace weft::detail {

// Null if the thread has no value for `key`.
void* localOf(Thread& self, std::uint64_t key) noexcept;

// A null `value` removes the entry without destroying anything. Adding an entry may destroy
// the values of retired keys. Throws std::bad_alloc.
void setLocal(Thread& self, const Local& local);

// Destroys all the values, newest first.
void destroyLocals(Thread& self);

}  // namespace weft::detail
