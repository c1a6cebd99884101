#include "weft/thread_local.h"

#include "sched/waiting.h"

namespace weft::detail {
namespace {

Local* find(Thread& self, std::uint64_t key) {
  for (Local& local : self.locals) {
    if (local.key == key) return &local;
  }
  return nullptr;
}

}  // namespace

std::uint64_t newLocalKey() noexcept {
  static std::atomic<std::uint64_t> lastKey{0};
  return lastKey.fetch_add(1, std::memory_order_relaxed) + 1;
}

void* findLocal(std::uint64_t key) noexcept {
  const Local* local = find(recordOfCaller(), key);
  return local != nullptr ? local->value : nullptr;
}

void storeLocal(std::uint64_t key, void* value, void (*destroy)(void*)) {
  Thread& self = recordOfCaller();
  if (value == nullptr) {
    std::erase_if(self.locals, [key](const Local& local) { return local.key == key; });
  } else if (Local* local = find(self, key)) {
    *local = {key, value, destroy};
  } else {
    self.locals.push_back({key, value, destroy});
  }
}

}  // namespace weft::detail

[[gnu::noinline]] int* weft_errno_address() noexcept {
  asm volatile("");  // As in Core::current().
  return __errno_location();
}
