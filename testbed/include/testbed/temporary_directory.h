#pragma once

#include <string>

namespace weft::testbed {

// A new folder in $TMPDIR, closed to other users, that is removed with its contents. Whoever needs
// the files owns it, and any thread may ask for its paths.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }
  std::string file(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace weft::testbed
