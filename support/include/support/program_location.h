#pragma once

#include <string>

namespace weft::support {

// The path of `name` relative to the folder of the running executable. Installed, the programs
// that only Weft starts are found in ../libexec/weft instead.
std::string besideThisProgram(const std::string& name);

}  // namespace weft::support
