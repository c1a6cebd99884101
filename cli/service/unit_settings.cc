#include "service/unit_settings.h"

#include <algorithm>
#include <cctype>
#include <sstream>
#include <utility>

#include "service/words.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::cli {
namespace {

using support::hasWord;
using support::trim;

// The lines of `text` without comments, each joined with the lines that continue it.
std::vector<std::string> logicalLines(const std::string& text) {
  std::vector<std::string> lines;
  std::string pending;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (trim(line).starts_with('#') || trim(line).starts_with(';')) continue;
    const std::size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    pending += line;
    if (backslashes % 2 == 1) {
      pending.back() = ' ';
    } else {
      lines.push_back(std::exchange(pending, {}));
    }
  }
  lines.push_back(pending);
  return lines;
}

std::string lowerCase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

}  // namespace

UnitSettings::UnitSettings(const std::vector<UnitFile>& files) {
  for (const UnitFile& file : files) read(file);
}

void UnitSettings::read(const UnitFile& file) {
  bool isWanted = false;
  for (const std::string& written : logicalLines(file.text)) {
    const std::string_view line = trim(written);
    const std::size_t equals = line.find('=');
    if (line.starts_with('[')) {
      isWanted = hasWord("[Service] [Slice] [Scope] [Socket] [Mount] [Swap]", line);
    } else if (isWanted && equals != std::string_view::npos) {
      assignments_.push_back({std::string(trim(line.substr(0, equals))),
                              std::string(trim(line.substr(equals + 1))), file.path});
    }
  }
}

std::vector<Assignment> UnitSettings::inForce(std::string_view key) const {
  std::vector<Assignment> found;
  for (const Assignment& assignment : assignments_) {
    if (assignment.key != key) continue;
    if (assignment.value.empty()) {
      found.clear();
    } else {
      found.push_back(assignment);
    }
  }
  return found;
}

Assignment UnitSettings::last(std::string_view key) const {
  const auto found = inForce(key);
  return found.empty() ? Assignment{.key = std::string(key)} : found.back();
}

std::vector<std::string> UnitSettings::words(std::string_view key) const {
  std::vector<std::string> words;
  for (const Assignment& assignment : inForce(key)) {
    for (std::string& word : unquoteAll(assignment.value)) words.push_back(std::move(word));
  }
  return words;
}

bool UnitSettings::isOn(std::string_view key) const {
  return hasWord("1 yes y true t on", lowerCase(value(key)));
}

}  // namespace weft::cli
