// Makes user threads known to AddressSanitizer or ThreadSanitizer, in a program that was built with
// one of them against a library that was not. thread/context.h does that for a library that was.
#pragma once

#include "weft/detail/closure.h"

namespace weft::detail {

// A closure that runs `inner` as a thread that the sanitizer knows. It refers to `inner`. In a
// program without a sanitizer, it is `inner`.
Closure sanitized(const Closure& inner);

// Every core's kernel thread calls this, on its own stack, before it runs a user thread.
void showCoreToSanitizer();

// Tells ThreadSanitizer that every user thread has ended.
void noteAllThreadsEnded();

}  // namespace weft::detail
