// What `weft status` and `weft top` show.
#pragma once

#include "arbiter/control.h"
#include "view/lines.h"

namespace weft::cli {

// A summary, the applications, why any lacks cores, and the map. To fit `width` it wraps sentences
// and leaves out the columns that matter least.
Lines viewStatus(const arbiter::Status& status, std::size_t width);

}  // namespace weft::cli
