#include "view/lines.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

namespace weft::cli {

std::size_t outputWidth() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                           : kAnyWidth;
}

void addWrapped(Lines& lines, Line line, std::size_t width, std::size_t indent) {
  width = std::max<std::size_t>(width, 1);
  indent = std::min(indent, width / 3);
  std::string& text = line.text;
  while (text.size() > width) {
    std::size_t end = text.rfind(' ', width);
    if (end == std::string::npos || end <= indent) end = width;
    lines.push_back({text.substr(0, text.find_last_not_of(' ', end - 1) + 1), line.tone});
    const std::size_t next = text.find_first_not_of(' ', end);
    if (next == std::string::npos) return;
    text.replace(0, next, indent, ' ');
  }
  lines.push_back(std::move(line));
}

std::string join(const Lines& lines) {
  std::string text;
  for (const Line& line : lines) text.append(line.text).append("\n");
  return text;
}

std::string countOf(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace weft::cli
