#pragma once

#include <map>
#include <string>

#include "output/results.h"

namespace weft::bench {

// SVG documents, by fileNameOf().
using Drawings = std::map<std::string, std::string>;

// One HTML page that needs no other file. A plot that is not among `drawings` is left out.
std::string formatAsPage(const Results& results, const Drawings& drawings);

}  // namespace weft::bench
