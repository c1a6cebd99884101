// An output file that a launcher opens for the program that it starts. The program can then write
// it after it has dropped its privileges or changed its folder.
#pragma once

#include <string>

#include "support/file_descriptor.h"

namespace weft::support {

// For the program. Returns the descriptor that a launcher passed on for this `variable` and `path`.
// If there is none, it opens `path`, creating it if need be. It never empties the file. Throws
// std::runtime_error, naming `variable`, unless that is a regular file that can be written.
FileDescriptor openOutputFile(const std::string& variable, const std::string& path);

// For the launcher. Opens the file, leaves it open across exec, and describes the descriptor in the
// environment variable named `variable` + "_FD".
void bequeathOutputFile(const std::string& variable, const std::string& path);

}  // namespace weft::support
