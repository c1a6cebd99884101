// Status as it travels: one "key value" line per fact. Readers skip keys that they do not know.
#pragma once

#include <string>

#include "arbiter/control.h"

namespace weft::arbiter {

// Leaves out the last applications if a reply has no room for them, and says how many.
std::string encodeStatus(const Status& status);
// Leaves out a last line that was cut short.
Status decodeStatus(const std::string& text);

}  // namespace weft::arbiter
