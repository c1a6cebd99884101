#pragma once

#include <string>

#include "bench/plot.h"

namespace weft::bench {

// The plot as an SVG document, drawn by the gnuplot on the path. Throws if that fails.
std::string draw(const Plot& plot);

}  // namespace weft::bench
