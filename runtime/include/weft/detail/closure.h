// How a callable travels to its thread. Not for use by applications.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace weft::detail {

// What is left of a cache line after a thread's state word and entry function.
inline constexpr std::size_t kClosureBytes = 48;
inline constexpr std::size_t kClosureAlignment = 16;

// Calls the closure in `storage`, then destroys it.
using Entry = void (*)(void* storage) noexcept;

// A callable that the runtime has yet to move into a thread.
struct Closure {
  void* source;
  void (*moveTo)(void* storage, void* source) noexcept;
  Entry entry;
};

template <typename Function>
inline constexpr bool kFitsInLine =
    sizeof(Function) <= kClosureBytes && alignof(Function) <= kClosureAlignment &&
    std::is_nothrow_move_constructible_v<Function>;

// A copy of `function` that fits in the line: itself, or a pointer to it on the heap.
template <typename Function>
auto pack(Function&& function) {
  using Stored = std::decay_t<Function>;
  if constexpr (kFitsInLine<Stored>) {
    return Stored(std::forward<Function>(function));
  } else {
    return [box = std::make_unique<Stored>(std::forward<Function>(function))] { (*box)(); };
  }
}

template <typename Packed>
Closure describe(Packed& packed) {
  return {static_cast<void*>(std::addressof(packed)),
          [](void* storage, void* source) noexcept {
            ::new (storage) Packed(std::move(*static_cast<Packed*>(source)));
          },
          [](void* storage) noexcept {
            Packed& function = *std::launder(static_cast<Packed*>(storage));
            function();
            function.~Packed();
          }};
}

}  // namespace weft::detail
