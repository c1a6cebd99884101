#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>

#include "daemon/decide/rights.h"

namespace weft::arbiter {

// The parsed text of the configuration or of an allocation's file. Every error is a
// std::runtime_error with "name:line: cause". It lasts for one parse, on the caller's thread.
class TomlFile {
 public:
  // The `version` that both formats have at present, and that a file without the key has.
  static constexpr int kVersion = 1;

  TomlFile(std::string_view text, const std::string& name);

  const toml::table& root() const { return root_; }

  int integer(std::string_view key, const toml::node& node, int lowest, int highest) const;
  // Stores the value if `key` is best_priority or max_cores, and returns whether it is.
  bool readRight(std::string_view key, const toml::node& node, Rights& rights) const;

  [[noreturn]] void fail(toml::source_index line, const std::string& cause) const;
  [[noreturn]] void fail(const toml::node& node, const std::string& cause) const;
  // `known` lists the keys that could stand in its place.
  [[noreturn]] void unknown(const toml::key& key, const std::string& known) const;

 private:
  std::string name_;
  toml::table root_;
};

}  // namespace weft::arbiter
