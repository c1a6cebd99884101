// An output file that a launcher opens for the program that it starts. The program can then write
// it after it has dropped its privileges or changed its folder.
#pragma once

#include <string>

#include "support/file_descriptor.h"

namespace weft::support {

// The file that was bequeathed for this `variable` and `path`; else opens `path`, and creates it if
// need be. It is not emptied. Throws std::runtime_error, naming `variable`, unless it is a regular
// file that can be written.
FileDescriptor openOutputFile(const std::string& variable, const std::string& path);

// Opens the file, leaves it open across exec, and says so in the environment, in `variable` +
// "_FD".
void bequeathOutputFile(const std::string& variable, const std::string& path);

}  // namespace weft::support
