#include "thread/local_keys.h"

#include <atomic>
#include <mutex>
#include <new>
#include <unordered_set>

#include "os/fork_registry.h"
#include "os/kernel_wait.h"
#include "weft/thread_local.h"

namespace weft::detail {
namespace {

// A key is a serial number, shifted to make room for this flag. Keys without it, such as those of
// the C interface, are in use for ever.
constexpr std::uint64_t kRetirable = 1;

constinit std::atomic<std::uint64_t> lastKey{0};

// The retirable keys that are in use. There is one for the process. It is never destroyed, since
// static ThreadLocal objects may outlast anything else.
struct LivingKeys {
  // Keys up to this one were made before a fork, and are in use for ever too.
  std::uint64_t lastInherited = 0;
  KernelMutex mutex;
  std::unordered_set<std::uint64_t>* keys = nullptr;
};
constinit LivingKeys living;

bool isTracked(std::uint64_t key) { return (key & kRetirable) != 0 && key > living.lastInherited; }

}  // namespace

std::uint64_t newLocalKey() noexcept { return lastKey.fetch_add(2, std::memory_order_relaxed) + 2; }

std::uint64_t newRetirableLocalKey() noexcept {
  // Another thread of the parent may have been changing the set.
  atForkInChild(ForkStep::kLocalKeys,
                [] { new (&living) LivingKeys{.lastInherited = lastKey.load() | kRetirable}; });
  const std::uint64_t key = newLocalKey();
  try {
    const std::lock_guard lock(living.mutex);
    if (living.keys == nullptr) living.keys = new std::unordered_set<std::uint64_t>;
    living.keys->insert(key | kRetirable);
    return key | kRetirable;
  } catch (const std::bad_alloc&) {
    return key;
  }
}

void retireLocalKey(std::uint64_t key) noexcept {
  if (!isTracked(key)) return;
  const std::lock_guard lock(living.mutex);
  living.keys->erase(key);
}

bool isRetiredKey(std::uint64_t key) noexcept {
  if (!isTracked(key)) return false;
  const std::lock_guard lock(living.mutex);
  return !living.keys->contains(key);
}

}  // namespace weft::detail
