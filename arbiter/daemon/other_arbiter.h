#pragma once

namespace weft::arbiter {

// Throws std::runtime_error if an older `weft-arbiter --machine` runs in our PID namespace. The
// journal's lock shows only one that has the same /run/weft, which one in a container may not.
void requireNoOtherArbiter();

}  // namespace weft::arbiter
