#pragma once

#include <string>

#include "support/commands.h"

namespace weft::cli {

// A command that this process is going to become. Failures carry a shell's exit statuses: 127 if
// the command does not exist, 126 if it cannot be run.
class Executable {
 public:
  // Looks the command up on PATH, so that a typing mistake is reported before anything is done.
  explicit Executable(support::Arguments command);

  const std::string& path() const { return path_; }

  // Gives the program `name` as its argv[0], in place of the command's first word.
  void rename(std::string name) { name_ = std::move(name); }

  [[noreturn]] void exec();

 private:
  [[noreturn]] void fail(int cause) const;

  support::Arguments command_;
  std::string path_;
  // Empty unless it was renamed.
  std::string name_;
};

}  // namespace weft::cli
