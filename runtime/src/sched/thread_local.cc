// The functions behind weft::ThreadLocal and errno, which have to know who is calling.

#include "weft/thread_local.h"

#include "sched/waiting.h"
#include "thread/locals.h"

namespace weft::detail {

void* findLocal(std::uint64_t key) noexcept { return localOf(recordOfCaller(), key); }

void storeLocal(std::uint64_t key, void* value, void (*destroy)(void*)) {
  setLocal(recordOfCaller(), {key, value, destroy});
}

}  // namespace weft::detail

[[gnu::noinline]] int* weft_errno_address() noexcept {
  asm volatile("");  // As in Dispatcher::current().
  return __errno_location();
}
