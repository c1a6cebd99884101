#include "support/inherited_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "support/error.h"
#include "support/text.h"

namespace weft::support {
namespace {

// Describes `fd` by its number, device, inode and path; empty unless it is a regular file. The
// number alone would not do, because a script between the launcher and the program may have closed
// the descriptor and opened something else under that number.
std::string identify(int fd, const std::string& path) {
  struct stat status {};
  if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return std::to_string(fd) + ":" + std::to_string(status.st_dev) + ":" +
         std::to_string(status.st_ino) + ":" + path;
}

FileDescriptor inherit(const std::string& variable, const std::string& path) {
  const char* text = ::secure_getenv((variable + "_FD").c_str());
  const std::string_view note = text != nullptr ? text : "";
  const auto fd = parseNumber<int>(note.substr(0, note.find(':')));
  if (!fd || identify(*fd, path) != note) return {};
  ::fcntl(*fd, F_SETFD, FD_CLOEXEC);
  return FileDescriptor(*fd);
}

}  // namespace

FileDescriptor openOutputFile(const std::string& variable, const std::string& path) {
  if (FileDescriptor inherited = inherit(variable, path)) return inherited;
  // Without O_NONBLOCK, a named pipe would wait for a reader.
  FileDescriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666));
  const int error = errno;
  if (!file || identify(file.get(), path).empty()) {
    const bool isSpecial = file || error == ENXIO;
    throw std::runtime_error(
        variable + ": cannot write \"" + printable(path) +
        "\": " + (isSpecial ? "not a regular file" : std::generic_category().message(error)) +
        "; name a file in a folder that this user may write to, or unset it");
  }
  file.moveOutOfTheWay();
  return file;
}

void bequeathOutputFile(const std::string& variable, const std::string& path) {
  FileDescriptor file = openOutputFile(variable, path);
  if (::fcntl(file.get(), F_SETFD, 0) != 0 ||
      ::setenv((variable + "_FD").c_str(), identify(file.get(), path).c_str(), 1) != 0) {
    throwErrno("cannot pass on the file of " + variable);
  }
  file.release();
}

}  // namespace weft::support
