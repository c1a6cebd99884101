// Draws the machine's cores, and who holds each.
#pragma once

#include "arbiter/control.h"
#include "view/lines.h"

namespace weft::cli {

// The capitals that stand for the application at `index` of `count`. All have the same length.
std::string keyOf(std::size_t index, std::size_t count);

// A block for each socket and node, with a column for each physical core and a row for each of its
// hardware threads, and then a legend.
void addCoreMap(Lines& lines, const arbiter::Status& status, std::size_t width);

}  // namespace weft::cli
