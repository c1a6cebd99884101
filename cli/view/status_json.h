#pragma once

#include <string>

#include "arbiter/control.h"

namespace weft::cli {

// One line. docs/monitoring.md lists the fields, which are a promise.
std::string formatStatusAsJson(const arbiter::Status& status);

}  // namespace weft::cli
