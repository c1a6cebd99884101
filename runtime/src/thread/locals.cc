#include "thread/locals.h"

namespace weft::detail {
namespace {

Local* find(Thread& self, std::uint64_t key) {
  for (Local& local : self.locals) {
    if (local.key == key) return &local;
  }
  return nullptr;
}

}  // namespace

void* localOf(Thread& self, std::uint64_t key) noexcept {
  const Local* local = find(self, key);
  return local != nullptr ? local->value : nullptr;
}

void setLocal(Thread& self, const Local& local) {
  if (local.value == nullptr) {
    std::erase_if(self.locals, [&](const Local& other) { return other.key == local.key; });
  } else if (Local* existing = find(self, local.key)) {
    *existing = local;
  } else {
    self.locals.push_back(local);
  }
}

// A destructor may use other locals, and so add new ones.
void destroyLocals(Thread& self) {
  while (!self.locals.empty()) {
    const Local local = self.locals.back();
    self.locals.pop_back();
    if (local.value != nullptr && local.destroy != nullptr) local.destroy(local.value);
  }
}

}  // namespace weft::detail
