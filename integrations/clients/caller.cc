#include "clients/caller.h"

#include <algorithm>
#include <cstdint>

#include "weft/detail/user_stack.h"
#include "weft/thread.h"
#include "weft/thread_local.h"

// No function here waits, so each may use the kernel thread's own variables.

namespace weft {
namespace clients {
namespace {

// The locks of the user thread that runs on this kernel thread. A thread that breaks the rules, and
// waits in Weft while it holds one, must not leave its count to the next. Hence the holder's id.
struct HeldLocks {
  ThreadId holder;
  int count = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local HeldLocks held;

// A plain kernel thread's limit is not among its Weft locals. The first look at those allocates,
// and a wrapper may be called from a signal handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local const WaitLimit* plainLimit = nullptr;

[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned calls = 0;

// It is even, as the keys from detail::newLocalKey() are, and those never get this far.
constexpr std::uint64_t kLimitKey = ~std::uint64_t{1};

bool isUserThread() { return detail::userStackTop() != nullptr; }

void setLimit(const WaitLimit* limit) {
  if (isUserThread()) {
    detail::storeLocal(kLimitKey, const_cast<WaitLimit*>(limit), nullptr);
  } else {
    plainLimit = limit;
  }
}

}  // namespace

bool mayPark() { return isUserThread() && (held.count == 0 || held.holder != thisThread()); }

void countLocks(int change) {
  if (!isUserThread()) return;
  const ThreadId self = thisThread();
  held = {self, std::max((held.holder == self ? held.count : 0) + change, 0)};
}

const WaitLimit* currentLimit() {
  return isUserThread() ? static_cast<const WaitLimit*>(detail::findLocal(kLimitKey)) : plainLimit;
}

bool isTurnOver() {
  constexpr unsigned kCallsPerTurn = 32;
  return ++calls % kCallsPerTurn == 0;
}

}  // namespace clients

const WaitLimit* WaitLimit::install(const WaitLimit* limit) {
  const WaitLimit* const before = clients::currentLimit();
  clients::setLimit(limit);
  return before;
}

}  // namespace weft
