#pragma once

#include <optional>
#include <string_view>

namespace weft::arbiter {

// The most parts that a dotted key or a table's name may have. The configuration needs three.
inline constexpr int kMostKeyParts = 16;

// The number of the first line of a TOML text that has a key with more parts, if any. toml++ makes
// a table of each part and walks them by recursion, so such a key could overflow the stack. It
// limits the other ways of nesting by itself.
std::optional<int> findTooDeepKey(std::string_view text);

}  // namespace weft::arbiter
