// Whether a program was built in a way that lets the host library into it.
#pragma once

#include <string_view>

namespace weft::host {

// The cause and the remedy, if the ELF program that is open at `fd` cannot load the host library or
// goes around it. It is empty otherwise, and for a file that is damaged or no ELF program.
std::string_view obstacleInFormat(int fd);

}  // namespace weft::host
