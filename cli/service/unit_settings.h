// The settings in a unit's files, as they are written.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::cli {

// A unit's main file, or one of its drop-ins.
struct UnitFile {
  std::string path;
  std::string text;
};

// One line `key=value`, with the lines that continue it.
struct Assignment {
  std::string key;
  std::string value;
  // The file that it stands in.
  std::string path;
};

// Answers questions about the section of a unit that belongs to its type, such as [Service]. It is
// a plain value that never changes. It reads the files, because systemd itself reports a setting
// only after it has removed the quotes, expanded the specifiers and added Weft's own drop-in.
class UnitSettings {
 public:
  // `files` are in the order in which systemd applies them.
  explicit UnitSettings(const std::vector<UnitFile>& files);

  const std::vector<Assignment>& all() const { return assignments_; }
  // The assignments to `key` after the last empty one, which resets it.
  std::vector<Assignment> inForce(std::string_view key) const;
  // The last of those. Its value is empty if there is none.
  Assignment last(std::string_view key) const;
  std::string value(std::string_view key) const { return last(key).value; }
  // The words of all of those, without quotes.
  std::vector<std::string> words(std::string_view key) const;
  // For a boolean setting that is off by default.
  bool isOn(std::string_view key) const;

 private:
  void read(const UnitFile& file);

  std::vector<Assignment> assignments_;
};

}  // namespace weft::cli
