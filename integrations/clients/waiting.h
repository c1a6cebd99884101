// How the wrappers wait. Every function here returns a failure as minus its error number.
#pragma once

#include <poll.h>

#include <ctime>
#include <span>

#include "weft/deadline.h"

namespace weft::clients {

// What a C library call returned, in that form.
inline long outcome(long result) { return result < 0 ? -errno : result; }

// Waits as poll() does, and returns how many descriptors are ready: 0 at `timeout`, which is the
// call's own. It parks the caller if it may. It fails when the caller's WaitLimit is reached.
long awaitEvents(std::span<pollfd> descriptors, Deadline timeout);

// The same for one descriptor.
long awaitEvent(int fd, short event, Deadline timeout);

// Returns 0 after a short while, for a call that must try again but has no event to wait for. It
// fails with EAGAIN once `timeout` has passed.
long pauseBeforeRetry(Deadline timeout);

// Fails as awaitEvents() would, if the caller's WaitLimit has been reached.
long checkLimit();

// False also if `fd` is not open.
bool isBlocking(int fd);

// The deadline that the socket's option SO_RCVTIMEO or SO_SNDTIMEO sets for a call that starts now.
Deadline socketTimeout(int fd, int option);

bool isValid(const timespec& time);
Deadline after(const timespec& time);
// Zero if it has passed.
timespec timeUntil(Deadline deadline);

}  // namespace weft::clients
