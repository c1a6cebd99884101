// The two ways to fail: the environment's failures are thrown, broken invariants abort.
#pragma once

#include <string>

namespace weft::support {

// Throws std::system_error for the current errno. `action` says what failed: "cannot open /x".
[[noreturn]] void throwErrno(const std::string& action);

// Prints the place and `message` to standard error and aborts. Allocates nothing.
[[noreturn]] void abortAt(const char* file, int line, const char* message) noexcept;

}  // namespace weft::support

// Aborts with `message` unless `condition` holds, in release builds too.
#define WEFT_CHECK(condition, message)                       \
  do {                                                       \
    if (!(condition)) [[unlikely]]                           \
      ::weft::support::abortAt(__FILE__, __LINE__, message); \
  } while (false)
