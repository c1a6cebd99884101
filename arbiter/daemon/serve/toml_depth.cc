#include "daemon/serve/toml_depth.h"

#include <algorithm>
#include <string>

namespace weft::arbiter {
namespace {

// The position of the last character of the string that begins at `start`, or of the text.
std::size_t endOfString(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const bool hasLines = text.substr(start).starts_with(std::string(3, quote));
  const std::string delimiter(hasLines ? 3 : 1, quote);
  for (std::size_t at = start + delimiter.size(); at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (text.substr(at).starts_with(delimiter)) {
      // A string of several lines may have quotes of its own just before the closing ones.
      return hasLines ? std::min(text.find_first_not_of(quote, at), text.size()) - 1 : at;
    }
  }
  return text.size() - 1;
}

}  // namespace

// Outside strings and comments, a value has at most one dot, so more must belong to a key.
std::optional<int> findTooDeepKey(std::string_view text) {
  int dots = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"' || character == '\'') {
      at = endOfString(text, at);
    } else if (character == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (character == '\n' || character == '=' || character == ',') {
      dots = 0;
    } else if (character == '.' && ++dots == kMostKeyParts) {
      return 1 + static_cast<int>(std::ranges::count(text.substr(0, at), '\n'));
    }
  }
  return std::nullopt;
}

}  // namespace weft::arbiter
