// Keeps the descriptors of event loops from using up a limit that a server means for its clients.
//
// The limit bounds the numbers that the kernel hands out, not those in use. So a descriptor that is
// renumbered to above the soft limit, while that is raised for a moment, no longer counts.
#pragma once

#include <sys/resource.h>

#include <optional>

namespace weft::host {

// Nothing here has an effect unless the ServerProfile has `renumbersDescriptors`.

// The limit on descriptors to set in place of `wanted`: its hard part leaves room above the soft
// one, if it can.
rlimit withRoomToRenumber(rlimit wanted);

// The new number of `fd`, or `fd` itself if it is negative or there is no room. Keeps errno.
int renumber(int fd);

// Raises the soft limit to the hard one for as long as it lives, so that descriptors can be made
// even if the server's clients have used that up. They can have when the runtime starts late, or
// for a second time. It lives on a thread's stack, and any number may exist at once. Keeps errno.
class RaisedLimit {
 public:
  RaisedLimit();
  RaisedLimit(const RaisedLimit&) = delete;
  RaisedLimit& operator=(const RaisedLimit&) = delete;
  ~RaisedLimit();

  // The soft limit that the server has set. Nothing if it has not been raised.
  std::optional<int> usual() const { return usual_; }

 private:
  std::optional<int> usual_;
};

}  // namespace weft::host
