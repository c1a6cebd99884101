// What an experiment needs of the machine.
#pragma once

#include <stdexcept>
#include <string>

#include "support/cpu_list.h"

namespace weft::testbed {

// This machine cannot run an experiment. The message gives the cause and the remedy.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The CPUs that the caller may use. Throws Unavailable if there are fewer than `count`.
support::CpuList requireCpus(int count);

// Whether `program` is on the path.
bool isInstalled(const std::string& program);

// Throws Unavailable, naming the Debian package to install, unless it is. The package is by
// default called as the program is.
void requireProgram(const std::string& program, const std::string& package = "");

// Raises the limit on descriptors as far as it goes. Throws Unavailable if that is under `count`.
void requireDescriptors(int count);

}  // namespace weft::testbed
