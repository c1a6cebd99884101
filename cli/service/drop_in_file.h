// The place of a service's drop-in in the file system.
#pragma once

#include <optional>
#include <string>

namespace weft::cli {

// Reads, replaces and removes the drop-in of one service, and leaves alone any file in its place
// that Weft did not write. `weft enable` or `weft disable` owns it, on the command's one thread.
// Failures are thrown.
class DropInFile {
 public:
  explicit DropInFile(const std::string& service,
                      const std::string& unitFolder = "/etc/systemd/system");

  const std::string& path() const { return path_; }
  // Nothing unless there is a file that Weft wrote.
  std::optional<std::string> read() const;
  // systemd sees either the old text or all of the new one.
  void write(const std::string& text) const;
  // Removes the folder too if that leaves it empty. False if Weft wrote no such file.
  bool remove() const;

 private:
  std::string folder_;
  std::string path_;
};

}  // namespace weft::cli
