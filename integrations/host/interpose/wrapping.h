// What the files of this folder share. Each of them defines C library functions that a hosted
// server reaches through this library first.
#pragma once

#include <atomic>

#include "host/worker/worker.h"

namespace weft::host {

// The address of the C library's own function of that name.
void* findNext(const char* name);

// Makes sure that the caller is on its own kernel thread.
inline void returnToKernelThread() {
  if (Worker* worker = Worker::onCore()) worker->returnToKernelThread();
}

}  // namespace weft::host

// The C library's own `name`. Threads that race here all store the same pointer.
#define WEFT_NEXT(name)                                                      \
  ([] {                                                                      \
    static std::atomic<void*> cached{nullptr};                               \
    void* found = cached.load(std::memory_order_relaxed);                    \
    if (found == nullptr) cached.store(found = weft::host::findNext(#name)); \
    return reinterpret_cast<decltype(&(name))>(found);                       \
  }())

// Defines `name` as a call of the C library's function on the caller's own kernel thread.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define WEFT_ON_KERNEL_THREAD(Result, name, parameters, arguments) \
  Result name parameters {                                         \
    weft::host::returnToKernelThread();                            \
    return WEFT_NEXT(name) arguments;                              \
  }
// NOLINTEND(bugprone-macro-parentheses)
