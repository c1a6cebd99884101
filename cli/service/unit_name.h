// The names of services, their templates and their instances.
#pragma once

#include <string>

namespace weft::cli {

// The full name of the service that a user means by `given`. Throws UsageError if it names a unit
// of another type, or no unit.
std::string serviceName(const std::string& given);

// "a@.service" for "a@b.service" and for itself. Empty if the name has no "@".
std::string templateOf(const std::string& name);
inline bool isTemplate(const std::string& name) { return templateOf(name) == name; }

// "a@b.service" for "a@.service" and "b".
std::string instanceOf(const std::string& templateName, const std::string& instance);

// The name as an argument in a shell. A template becomes the pattern for all its instances.
std::string forShell(const std::string& name);

}  // namespace weft::cli
