// The two forms of `weft status`.
#pragma once

#include <string>

#include "arbiter/control.h"

namespace weft::cli {

std::string formatStatus(const arbiter::Status& status);
std::string formatStatusAsJson(const arbiter::Status& status);

}  // namespace weft::cli
