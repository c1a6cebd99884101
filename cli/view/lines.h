// Text for a person to read, as lines of printable ASCII.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

namespace weft::cli {

// One line of a view, with the emphasis that a terminal gives it.
struct Line {
  enum class Tone { kPlain, kHeading, kAlert };

  std::string text;
  Tone tone = Tone::kPlain;
};

using Lines = std::vector<Line>;

// The width of a pipe or a file.
inline constexpr std::size_t kAnyWidth = std::numeric_limits<std::size_t>::max();

// The columns of the terminal on standard output, or kAnyWidth if it is none.
std::size_t outputWidth();

// Adds `line`, broken at spaces to fit `width`, with `indent` spaces before each part but the
// first.
void addWrapped(Lines& lines, Line line, std::size_t width, std::size_t indent = 2);

std::string join(const Lines& lines);

// "1 core", "2 cores".
std::string countOf(std::size_t count, const std::string& noun);

}  // namespace weft::cli
