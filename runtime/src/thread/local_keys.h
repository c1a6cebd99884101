// The keys under which threads keep their own values, and which of them are still in use. Any
// thread may call these functions. weft/thread_local.h declares those that make and retire a key.
#pragma once

#include <cstdint>

namespace weft::detail {

// Whether retireLocalKey() has been called for `key`.
bool isRetiredKey(std::uint64_t key) noexcept;

}  // namespace weft::detail
