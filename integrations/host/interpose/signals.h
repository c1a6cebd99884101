// For the wrapper of syscall(), through which a program can make the calls of signals.cc too.
#pragma once

#include <csignal>

namespace weft::host {

// Call before the server sends this signal to a single thread.
void noteSignalForThread(long number);

// Call before it gives the signal this handler, which may be SIG_DFL or SIG_IGN. SIG_ERR stands for
// one that is not known.
void beforeNewHandler(int number, sighandler_t handler);

// Call before it makes a signalfd for the set at this address.
void noteSignalfd(long set);

}  // namespace weft::host
