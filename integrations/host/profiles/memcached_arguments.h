// How memcached's command line is adapted to the runtime.
#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace weft::memcached {

// Whether `argv[0]` names the server.
bool isMemcached(std::string_view program);

// Enough workers for a few busy connections to spread over `cores`. It is a prime, because
// memcached deals connections out in turn and clients tend to open them in regular patterns.
int workersFor(int cores);

// How many descriptors a worker takes in the memcached whose read-only data is `constants`.
int descriptorsPerWorker(std::string_view constants);

// What adapt() needs to know besides the command line.
struct Circumstances {
  // The most cores that the server could get.
  int cores = 1;
  int descriptorsPerWorker = 4;
  // The highest limit on descriptors that the process can have.
  long mostDescriptors = std::numeric_limits<int>::max();
  bool mayAddWorkers = true;
};

// A command line as adapt() has changed it.
struct Adaptation {
  std::vector<std::string> arguments;
  // How many descriptors the process must be allowed. 0 if memcached is going to reject the line.
  long descriptors = 0;
  // There is no -c, so the caller has to keep the added descriptors from counting against it.
  bool keepsDefaultLimit = false;
  // The number of workers beyond those that memcached would have had.
  int addedWorkers = 0;
};

// Takes the arguments after the program's name. Adds -t, unless it is there or another option
// depends on it, and raises a -c by the descriptors that the runtime and the added workers take.
// What memcached is going to reject stays as it is.
//
// It reads the arguments with getopt_long(), as memcached does, and then resets that function. So
// call it only before main().
Adaptation adapt(const std::vector<std::string>& arguments, const Circumstances& circumstances);

}  // namespace weft::memcached
