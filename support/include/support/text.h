#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace weft::support {

// `text` made safe for one line of a log or terminal: printable ASCII stays, a backslash is
// doubled, and every other byte becomes \xNN.
std::string printable(std::string_view text);

// `text` without leading and trailing white space.
std::string_view trim(std::string_view text);

// The decimal number that is all of `text`, or nothing.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace weft::support
