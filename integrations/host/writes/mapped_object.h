// Memory that does not come from the server's allocator. A server may write to a socket in a signal
// handler, where that allocator must not be called.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include <new>

#include "support/raw_syscall.h"

namespace weft::host {

// Null if there is no memory. The pages of members that have no initializer stay untouched.
template <typename Object>
Object* mapObject() {
  const long address = support::rawSyscall(SYS_mmap, 0, sizeof(Object), PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return address < 0 ? nullptr : new (reinterpret_cast<void*>(address)) Object;
}

template <typename Object>
void unmap(Object* object) {
  support::rawSyscall(SYS_munmap, reinterpret_cast<long>(object), sizeof(Object), 0);
}

}  // namespace weft::host
