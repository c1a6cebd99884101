#include "daemon/serve/toml_file.h"

#include <stdexcept>

#include "daemon/serve/toml_depth.h"
#include "support/text.h"

namespace weft::arbiter {

using support::printable;

TomlFile::TomlFile(std::string_view text, const std::string& name) : name_(printable(name)) {
  if (text.find('\0') != std::string_view::npos) {
    fail(1, "the file is not UTF-8 text (UTF-16, perhaps); save it as UTF-8");
  }
  if (const auto line = findTooDeepKey(text)) {
    fail(*line, "a key has more than " + std::to_string(kMostKeyParts) +
                    " parts; the longest that exists is like users.NAME.max_cores");
  }
  try {
    root_ = toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(error.source().begin.line, printable(error.description()));
  }
  // First, because a later version's keys would otherwise be reported as mistakes.
  if (const toml::node* version = root_.get("version")) {
    if (version->value_exact<std::int64_t>() != kVersion) {
      fail(*version, "this release reads only version = 1, without quotes");
    }
  }
}

int TomlFile::integer(std::string_view key, const toml::node& node, int lowest, int highest) const {
  const auto value = node.value_exact<std::int64_t>();
  if (!value || *value < lowest || *value > highest) {
    fail(node, std::string(key) + " must be a whole number from " + std::to_string(lowest) +
                   " to " + std::to_string(highest) + ", without quotes");
  }
  return static_cast<int>(*value);
}

bool TomlFile::readRight(std::string_view key, const toml::node& node, Rights& rights) const {
  if (key == "best_priority") {
    rights.bestPriority = integer(key, node, 0, kPriorities - 1);
  } else if (key == "max_cores") {
    rights.maxCores = integer(key, node, 0, support::kCpuNumberLimit);
  } else {
    return false;
  }
  return true;
}

void TomlFile::fail(toml::source_index line, const std::string& cause) const {
  throw std::runtime_error(name_ + ":" + std::to_string(line) + ": " + cause);
}

void TomlFile::fail(const toml::node& node, const std::string& cause) const {
  fail(node.source().begin.line, cause);
}

void TomlFile::unknown(const toml::key& key, const std::string& known) const {
  fail(key.source().begin.line,
       "unknown key '" + printable(key.str()) + "'; the keys here are " + known);
}

}  // namespace weft::arbiter
