// How memcached's command line is adapted to the runtime. Pure functions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::memcached {

// Whether `argv[0]` names the server.
bool isMemcached(std::string_view program);

// Enough workers for a few busy connections to spread over `cores`. It is a prime, because
// memcached deals connections out in turn and clients tend to open them in regular patterns.
int workersFor(int cores);

// A command line as adapt() has changed it.
struct Adaptation {
  std::vector<std::string> arguments;
  // How many descriptors the process must be allowed. 0 if nothing was changed.
  long descriptors = 0;
  // There is no -c, so the caller has to keep the added descriptors from counting against it.
  bool keepsDefaultLimit = false;
};

// Takes the arguments after the program's name. Adds -t, unless it is there or another option
// depends on it, and raises a -c by the descriptors that the runtime and the added workers take.
// What memcached is going to reject stays as it is.
Adaptation adapt(const std::vector<std::string>& arguments, int cores);

}  // namespace weft::memcached
