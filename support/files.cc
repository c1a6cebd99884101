#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "support/file_descriptor.h"

namespace weft::support {

std::optional<std::string> readFile(const std::string& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string contents;
  char buffer[4096];
  for (;;) {
    const ssize_t length = ::read(file.get(), buffer, sizeof buffer);
    if (length == 0) return contents;
    if (length > 0) {
      contents.append(buffer, length);
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

bool writeFile(const std::string& path, std::string_view text) {
  const FileDescriptor file(::open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  return file && ::write(file.get(), text.data(), text.size()) == std::ssize(text);
}

}  // namespace weft::support
