#pragma once

#include <string>
#include <string_view>

#include "support/text.h"

namespace weft::arbiter {

// A text that a client has chosen, made printable and cut to 256 bytes between two escapes. The cut
// comes last, because escaping can make a text four times as long, and the status has little room.
inline std::string shortPrintable(std::string_view text) {
  constexpr std::size_t kMostBytes = 256;
  std::string result;
  for (const char byte : text) {
    const std::string shown = support::printable({&byte, 1});
    if (result.size() + shown.size() > kMostBytes) break;
    result += shown;
  }
  return result;
}

}  // namespace weft::arbiter
