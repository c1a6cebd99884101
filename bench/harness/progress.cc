#include "bench/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace weft::bench {
namespace {

constexpr int kBarWidth = 20;

std::string currentHeading;

}  // namespace

void setProgressHeading(std::string heading) { currentHeading = std::move(heading); }

void showProgress(const std::string& text) {
  if (::isatty(STDERR_FILENO) == 0) return;
  // With wrapping off, a line that is too long for the terminal can still be replaced.
  std::fprintf(stderr, "\r\033[K\033[?7l%s%s\033[?7h", text.empty() ? "" : currentHeading.c_str(),
               text.c_str());
}

void showProgress(const std::string& text, double share, Clock::time_point start) {
  std::string bar(std::lround(kBarWidth * std::clamp(share, 0.0, 1.0)), '#');
  bar.resize(kBarWidth, '.');
  auto line = "[" + bar + "] " + text;
  if (share > 0) line += ", " + formatDuration((Clock::now() - start) * (1 / share - 1)) + " left";
  showProgress(line);
}

std::string formatDuration(Seconds duration) {
  const long seconds = std::max(std::lround(duration.count()), 0L);
  char text[64];
  if (seconds < 3600) {
    std::snprintf(text, sizeof text, "%ld:%02ld", seconds / 60, seconds % 60);
  } else {
    std::snprintf(text, sizeof text, "%ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60,
                  seconds % 60);
  }
  return text;
}

}  // namespace weft::bench
