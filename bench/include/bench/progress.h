// One line on standard error that says how far a run has come. Only a terminal gets it.
#pragma once

#include <string>

#include "bench/vocabulary.h"

namespace weft::bench {

// What every later line begins with.
void setProgressHeading(std::string heading);

// Replaces the line. Empty text erases it.
void showProgress(const std::string& text);

// A bar, `text`, and the time left for work that began at `start` and of which `share` is done.
void showProgress(const std::string& text, double share, Clock::time_point start);

// "3:07", or "1:02:03".
std::string formatDuration(Seconds duration);

}  // namespace weft::bench
