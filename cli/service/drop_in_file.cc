#include "service/drop_in_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "service/drop_in.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/files.h"

namespace weft::cli {

DropInFile::DropInFile(const std::string& service, const std::string& unitFolder)
    : folder_(unitFolder + "/" + service + ".d"), path_(folder_ + "/" + kDropInName) {}

std::optional<std::string> DropInFile::read() const {
  // Weft makes no links, so a link is the operator's even if it leads to a file of Weft's.
  struct stat file = {};
  if (::lstat(path_.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  auto text = support::readFile(path_);
  if (!text) support::throwErrno("cannot read " + path_);
  return isWrittenByWeft(*text) ? text : std::nullopt;
}

void DropInFile::write(const std::string& text) const {
  struct stat file = {};
  if (::lstat(path_.c_str(), &file) == 0 && !read()) {
    throw std::runtime_error("Weft did not write " + path_ + "; rename that file");
  }
  // The modes must not depend on the umask, since `weft doctor` reads units as any user.
  if (::mkdir(folder_.c_str(), 0755) == 0) {
    ::chmod(folder_.c_str(), 0755);
  } else if (errno != EEXIST) {
    support::throwErrno("cannot make " + folder_);
  }
  std::string draft = folder_ + "/.weft-XXXXXX";
  const support::FileDescriptor output(::mkstemp(draft.data()));
  if (!output) support::throwErrno("cannot write in " + folder_);
  if (!support::writeFile(draft, text) || ::fchmod(output.get(), 0644) != 0 ||
      ::fsync(output.get()) != 0 || std::rename(draft.c_str(), path_.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    errno = cause;
    support::throwErrno("cannot write " + path_);
  }
}

bool DropInFile::remove() const {
  if (!read()) return false;
  if (::unlink(path_.c_str()) != 0) support::throwErrno("cannot remove " + path_);
  ::rmdir(folder_.c_str());
  return true;
}

}  // namespace weft::cli
