// The subcommands of `weft`, one file each. docs/cli.md and docs/monitoring.md are the reference.
#pragma once

#include "support/commands.h"

namespace weft::cli {

using support::Arguments;
using support::Command;
using support::Failure;
using support::isGiven;
using support::requireRange;
using support::UsageError;

Command runCommand();
Command setCommand();
Command offCommand();
Command onCommand();
Command batchCommand();
Command enableCommand();
Command disableCommand();
Command statusCommand();
Command topCommand();
Command metricsCommand();
Command doctorCommand();
Command demoCommand();

// Throws UsageError if `weft run` would refuse the flags that were given.
void checkRunFlags();

}  // namespace weft::cli
