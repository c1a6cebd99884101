// The descriptors that Weft has open in a server, so that the server cannot close them by accident.
// They are the ones that FileDescriptor::moveOutOfTheWay() has been called for. Any thread may call
// these functions, and they are async-signal-safe.
#pragma once

namespace weft::host {

// Call it before main().
void trackOwnDescriptors();

// The lowest of them from `first` to `last`, or -1.
int ownDescriptorIn(unsigned first, unsigned last);

// For the child of a fork, in which they would keep the parent's connections open.
void closeOwnDescriptors();

}  // namespace weft::host
