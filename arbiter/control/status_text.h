// Status as it travels: one "key value" line per fact. Readers skip keys that they do not know.
#pragma once

#include <string>

#include "arbiter/control.h"

namespace weft::arbiter {

std::string formatStatus(const Status& status);
Status parseStatus(const std::string& text);

}  // namespace weft::arbiter
