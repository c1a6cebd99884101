#include "clients/errno_pointers.h"

#include <cstdint>

#include "weft/detail/errno_address.h"
#include "weft/detail/user_stack.h"

namespace weft::clients {
namespace {

using StackWord [[gnu::may_alias]] = std::uintptr_t;

// The addresses are complemented, so that the search cannot find its own arguments.
std::uintptr_t complementOf(const int* address) {
  return ~reinterpret_cast<std::uintptr_t>(address);
}

// Covers the frames of all its callers.
__attribute__((noinline, no_sanitize("address", "thread"))) void replaceOnStack(std::uintptr_t from,
                                                                                std::uintptr_t to,
                                                                                const void* top) {
  for (auto* word = static_cast<volatile StackWord*>(__builtin_frame_address(0)); word < top;
       ++word) {
    if (~*word == from) *word = ~to;
  }
}

}  // namespace

[[gnu::noinline]] long serveCall(long (*body)(void*), void* argument) {
  // This saves every register that a caller may rely on in this frame, and restores it from there.
  __builtin_unwind_init();
  const int* const address = &errno;
  const int errorBefore = *address;
  // Being volatile, it is not worked out again later from an address that has been replaced.
  const volatile std::uintptr_t before = complementOf(address);

  const long result = body(argument);

  if (const std::uintptr_t after = complementOf(&errno); after != before) {
    replaceOnStack(before, after, detail::userStackTop());
  }
  errno = result < 0 ? static_cast<int>(-result) : errorBefore;
  return result < 0 ? -1 : result;
}

}  // namespace weft::clients
