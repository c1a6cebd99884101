#include "service/unit_name.h"

#include <algorithm>
#include <cctype>

#include "support/commands.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::cli {

std::string serviceName(const std::string& given) {
  constexpr std::size_t kLongest = 255;
  const auto isAllowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(":_.-@\\").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  const std::string name = given.ends_with(".service") ? given : given + ".service";
  if (name.size() > kLongest || name == ".service" || name.starts_with('@') ||
      !std::ranges::all_of(name, isAllowed)) {
    throw support::UsageError("'" + support::printable(given) +
                              "' is not the name of a unit; give one such as nginx.service");
  }
  const std::size_t dot = given.rfind('.');
  if (dot != std::string::npos &&
      support::hasWord("socket target device mount automount swap timer path slice scope",
                       given.substr(dot + 1))) {
    throw support::UsageError(given + " is not a service; name the service that runs the server");
  }
  return name;
}

std::string templateOf(const std::string& name) {
  const std::size_t at = name.find('@');
  const std::size_t dot = name.rfind('.');
  if (at == std::string::npos || dot == std::string::npos || dot < at) return {};
  return name.substr(0, at + 1) + name.substr(dot);
}

std::string instanceOf(const std::string& templateName, const std::string& instance) {
  return std::string(templateName).insert(templateName.find('@') + 1, instance);
}

std::string forShell(const std::string& name) {
  if (isTemplate(name)) return "'" + instanceOf(name, "*") + "'";
  return name.find('\\') != std::string::npos ? "'" + name + "'" : name;
}

}  // namespace weft::cli
