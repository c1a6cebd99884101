#pragma once

#include <string>
#include <vector>

namespace weft::support {

// Where a shell would look for the command `name`, in order.
std::vector<std::string> searchPath(const std::string& name);

}  // namespace weft::support
