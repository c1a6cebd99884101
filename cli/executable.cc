#include "executable.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/search_path.h"
#include "support/text.h"

namespace weft::cli {

Executable::Executable(support::Arguments command) : command_(std::move(command)) {
  int cause = ENOENT;
  for (const auto& path : support::searchPath(command_.at(0))) {
    struct stat file = {};
    if (::stat(path.c_str(), &file) != 0) continue;
    if (S_ISREG(file.st_mode) && ::access(path.c_str(), X_OK) == 0) {
      path_ = path;
      return;
    }
    cause = S_ISDIR(file.st_mode) ? EISDIR : EACCES;
  }
  fail(cause);
}

void Executable::exec() {
  std::vector<char*> argv;
  argv.reserve(command_.size() + 1);
  for (auto& word : command_) argv.push_back(word.data());
  if (!name_.empty()) argv[0] = name_.data();
  argv.push_back(nullptr);
  ::execvp(path_.c_str(), argv.data());
  fail(errno);
}

void Executable::fail(int cause) const {
  const auto action = "cannot run '" + support::printable(command_[0]) + "': ";
  if (cause == ENOENT)
    throw support::Failure(127, action + "not found; install it or give its full path");
  throw support::Failure(126, action + std::strerror(cause));
}

}  // namespace weft::cli
