// The subcommands of `weft`, one file each. docs/cli.md and docs/monitoring.md are the reference.
#pragma once

#include "cli/commands.h"

namespace weft::cli {

Command runCommand();
Command batchCommand();
Command statusCommand();
Command topCommand();
Command metricsCommand();
Command doctorCommand();
Command demoCommand();

}  // namespace weft::cli
