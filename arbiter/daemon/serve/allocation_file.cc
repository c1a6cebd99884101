#include "daemon/serve/allocation_file.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "daemon/serve/toml_file.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

// docs/arbiter.md states these limits. The second is the longest name in Kubernetes.
constexpr std::size_t kLongestName = 128;
constexpr std::size_t kLongestLabel = 253;

std::string labelOf(const TomlFile& file, std::string_view key, const toml::node& node) {
  const auto text = node.value_exact<std::string>();
  std::string label = support::printable(text.value_or(""));
  if (!text || label.size() > kLongestLabel) {
    file.fail(node, std::string(key) + " must be a text in quotes, of at most " +
                        std::to_string(kLongestLabel) + " bytes after escaping");
  }
  return label;
}

}  // namespace

std::optional<std::string> allocationNamedBy(std::string_view fileName) {
  if (fileName.starts_with('.') || !fileName.ends_with(kAllocationFileEnding)) return std::nullopt;
  fileName.remove_suffix(kAllocationFileEnding.size());
  return std::string(fileName);
}

void checkAllocationName(const std::string& name, const std::string& path) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  // The folder of an allocation "a.toml" would take the place of the file of "a".
  if (name.size() > kLongestName || !std::ranges::all_of(name, allowed) ||
      name.ends_with(kAllocationFileEnding)) {
    throw std::runtime_error(support::printable(path) + ": rename the file to up to " +
                             std::to_string(kLongestName) +
                             " letters, digits, '-', '_' and '.', and then one .toml");
  }
}

AllocationFile parseAllocationFile(std::string_view text, const std::string& path) {
  const TomlFile file(text, path);
  AllocationFile result;
  for (const auto& [key, value] : file.root()) {
    if (key == "namespace") {
      result.labels.podNamespace = labelOf(file, key, value);
    } else if (key == "pod") {
      result.labels.pod = labelOf(file, key, value);
    } else if (key == "container") {
      result.labels.container = labelOf(file, key, value);
    } else if (key != "version" && !file.readRight(key, value, result.rights)) {
      file.unknown(key, "version, max_cores, best_priority, namespace, pod and container");
    }
  }
  if (!file.root().contains("max_cores")) {
    file.fail(1, "max_cores is missing; add a line such as max_cores = 2");
  }
  return result;
}

}  // namespace weft::arbiter
