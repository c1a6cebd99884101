#pragma once

#include <memory>

#include "daemon/isolate/isolation.h"

namespace weft::arbiter {

// Takes over `scope`, or the whole machine if `scope` is empty. Throws std::runtime_error.
std::unique_ptr<Isolation> chooseIsolation(const Hierarchy& hierarchy, Journal& journal,
                                           const std::string& scope, bool underSystemd);

}  // namespace weft::arbiter
