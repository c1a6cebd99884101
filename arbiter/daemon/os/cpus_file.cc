#include "daemon/os/cpus_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {

CpusFile::CpusFile(const Hierarchy& hierarchy, std::string group)
    : group_(std::move(group)), path_(hierarchy.path(group_, "cpuset.cpus")) {
  if (!open()) support::throwErrno("cannot open " + support::printable(path_));
  expected_ = actual().value_or("");
}

bool CpusFile::open() {
  file_.reset(::open(path_.c_str(), O_RDWR | O_CLOEXEC));
  return static_cast<bool>(file_);
}

std::optional<std::string> CpusFile::actual() const {
  std::string text;
  char buffer[4096];
  ssize_t length = 0;
  do {
    length = ::pread(file_.get(), buffer, sizeof buffer, std::ssize(text));
    if (length < 0) return std::nullopt;
    text.append(buffer, length);
  } while (length == sizeof buffer);
  return std::string(support::trim(std::string_view(text).substr(0, text.find('\n'))));
}

bool CpusFile::write() {
  // Without the line break, an empty list would be a write of no bytes, which the kernel ignores.
  const std::string text = expected_ + '\n';
  written_ = ::pwrite(file_.get(), text.data(), text.size(), 0) == std::ssize(text);
  return written_;
}

bool CpusFile::set(const std::string& cpus) {
  if (written_ && cpus == expected_) return true;
  expected_ = cpus;
  return write();
}

CpusFile::Check CpusFile::repair() {
  const auto found = actual();
  if (found == expected_) return Check::kIntact;
  // Turning the controller off and on again replaces the file.
  return (found || open()) && write() ? Check::kRepaired : Check::kBroken;
}

}  // namespace weft::arbiter
