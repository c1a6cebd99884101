// What the wrappers of the C library's functions do so that a server cannot tell that its writes
// are held. Any thread may call these, also in a signal handler or in a child of vfork(). None of
// them changes errno.
#pragma once

#include <sys/uio.h>

#include <optional>
#include <span>

namespace weft::host {

// For a write of `parts`. Returns its result if it has been held, or has met the error of an
// earlier one; an error is minus its number. Otherwise the caller goes on to make the system call.
// `isPlain` says that the call has no flags, address or ancillary data that need the kernel.
std::optional<long> interceptWrite(int fd, std::span<const iovec> parts, bool isPlain);

void beforeRead(int fd);
// The error of a held write that no call has reported yet, or 0.
int takeLateError(int fd);

// Before any other call that sends on the descriptor, or looks at what has been sent.
void beforeUse(int fd);
// Before a call that may change the descriptor's flags or options.
void beforeChange(int fd);
// Before the descriptor is shut down, copied or passed on. No later write to it is held.
void retireSocket(int fd);
// The same for each descriptor in a range, whose late errors are dropped too.
void beforeClosing(unsigned first, unsigned last);

// Sends what the calling worker holds, before a call that may block.
void sendOwnWrites();
// Sends what any worker holds.
void sendAllWrites();
// The same, and holds none from now on, because the process is ending.
void endHoldingWrites();

}  // namespace weft::host
