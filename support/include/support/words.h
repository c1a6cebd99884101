// The lists of words in the files of /proc, /sys and cgroups.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace weft::support {

// The parts of `text` between any of the `separators`, without empty ones.
inline std::vector<std::string> split(std::string_view text,
                                      std::string_view separators = " \t\n") {
  std::vector<std::string> parts;
  for (std::size_t start = 0, end = 0;
       (start = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, start);
    parts.emplace_back(text.substr(start, end - start));
  }
  return parts;
}

inline bool hasWord(std::string_view text, std::string_view word,
                    std::string_view separators = " \t\n") {
  return std::ranges::count(split(text, separators), word) > 0;
}

}  // namespace weft::support
