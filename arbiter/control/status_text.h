// Status as it travels: one "key value" line per fact. Readers skip keys that they do not know.
#pragma once

#include <string>

#include "arbiter/control.h"

namespace weft::arbiter {

std::string encodeStatus(const Status& status);
// Leaves out a last line that was cut short.
Status decodeStatus(const std::string& text);

}  // namespace weft::arbiter
