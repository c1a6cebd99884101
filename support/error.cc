#include "support/error.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace weft::support {

void throwErrno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

void abortAt(const char* file, int line, const char* message) noexcept {
  const char* slash = std::strrchr(file, '/');
  char text[512];
  const int length = std::snprintf(text, sizeof text, "weft: %s (%s:%d)\n", message,
                                   slash != nullptr ? slash + 1 : file, line);
  [[maybe_unused]] const auto written =
      ::write(STDERR_FILENO, text, std::min<std::size_t>(length, sizeof text - 1));
  std::abort();
}

}  // namespace weft::support
