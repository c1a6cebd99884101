// Keeps the descriptors of event loops from using up a limit that a server means for its clients.
//
// The limit bounds the numbers that the kernel hands out, not those in use. So a descriptor that is
// renumbered to above the soft limit, while that is raised for a moment, no longer counts.
#pragma once

#include <sys/resource.h>

#include <cerrno>
#include <functional>

namespace weft::host {

// These functions change nothing unless the ServerProfile has `renumbersDescriptors`.

// The limit on descriptors to set in place of `wanted`: its hard part leaves room above the soft
// one, if it can.
rlimit withRoomToRenumber(rlimit wanted);

// The new number of `fd`, or `fd` itself if it is negative or there is no room. Keeps errno.
int renumber(int fd);

// Calls `make`, which returns a negative number and sets errno if it fails, with the soft limit
// raised for that moment. Fails with EMFILE if the limit cannot be raised.
int makeAboveLimit(const std::function<int()>& make);

// Calls `make`, and once more above the limit if the server's clients have used that up. They can
// have, when the runtime is started late or for a second time.
template <typename Make>
int makeDespiteLimit(const Make& make) {
  const int result = make();
  return result < 0 && errno == EMFILE ? makeAboveLimit(make) : result;
}

}  // namespace weft::host
