#pragma once

#include "weft/detail/export.h"

namespace weft::detail {

// The address just above the calling user thread's stack. Null if the caller is on any other stack:
// that of a plain kernel thread, a core's own, a signal stack or a coroutine's. It is
// async-signal-safe.
WEFT_API void* userStackTop() noexcept;

}  // namespace weft::detail
