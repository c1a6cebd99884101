// Why the kernel has refused memory or a thread. It gives the same error number for several limits,
// so these functions look at each limit to find the one that has been reached.
#pragma once

#include <array>
#include <cstddef>
#include <system_error>
#include <thread>
#include <utility>

namespace weft::support {

// A cause and its remedy, as a clause that ends with a zero byte. It needs no heap, which may be
// exhausted too.
using Refusal = std::array<char, 256>;

// Call this at once after a private mapping of `bytes`, or a change to one, has failed with
// `error`.
Refusal whyNoMemory(std::size_t bytes, int error) noexcept;

// Call this at once after pthread_create() has failed with EAGAIN.
Refusal whyNoThread() noexcept;

// Throws a std::system_error that explains `error`, which the constructor of std::thread threw.
[[noreturn]] void throwThreadRefused(const std::system_error& error);

// As the constructor of std::thread, but its exception names the cause and the remedy.
template <typename... Arguments>
std::thread startThread(Arguments&&... arguments) {
  try {
    return std::thread(std::forward<Arguments>(arguments)...);
  } catch (const std::system_error& error) {
    throwThreadRefused(error);
  }
}

}  // namespace weft::support
