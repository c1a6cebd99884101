// A service's ExecStart=, and the same command behind `weft run`.
#pragma once

#include <string>
#include <vector>

namespace weft::cli {

// The value of one ExecStart=, as a plain value. It takes apart only the words that must change, so
// that the arguments reach systemd as they were written: with their quotes, variables and
// specifiers.
class StartCommand {
 public:
  explicit StartCommand(const std::string& written);

  // The program's path or bare name. It may contain specifiers.
  const std::string& program() const { return program_; }
  bool has(char prefix) const { return prefixes_.find(prefix) != std::string::npos; }
  // Whether the prefix "+" or "!" makes it start as root, whatever User= says.
  bool ignoresUser() const;
  bool isWeftRun() const;
  // Why it would mean something else as the arguments of `weft run`, or empty.
  std::string whyNotWrappable() const;

  // Replaces a bare name by `path`, and keeps the name as argv[0]. systemd searches fixed folders
  // for a bare name, whereas `weft run` would search the service's PATH.
  void resolveTo(const std::string& path);

  // The value of an ExecStart= that runs this command through the program `weft` with `flags`.
  std::string wrapped(const std::string& weft, const std::vector<std::string>& flags) const;

 private:
  // Without "@", for which argv0_ stands.
  std::string prefixes_;
  std::string program_;
  // These three are as written. The second is empty unless argv[0] differs from the program.
  std::string programWord_;
  std::string argv0_;
  std::string arguments_;
};

}  // namespace weft::cli
