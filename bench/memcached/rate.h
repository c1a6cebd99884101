#pragma once

namespace weft::bench {

// Requests per second in all: the flag --rate, for each of the server's CPUs. Throws if it is out
// of range.
double chosenRate();

}  // namespace weft::bench
