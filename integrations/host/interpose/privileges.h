// For the wrapper of syscall(), through which a program can make the calls of privileges.cc too.
#pragma once

namespace weft::host {

// Call before the caller changes the credentials or namespaces of its kernel thread alone.
void beforeChangeToOneThread();

// Call before it installs a seccomp filter.
void beforeFilter();

// Call before prctl(), with its arguments.
void beforePrctl(const long* arguments);

}  // namespace weft::host
