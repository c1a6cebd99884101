// The subcommands of `weft`, one file each. docs/cli.md is their reference.
#pragma once

#include "cli/commands.h"

namespace weft::cli {

Command runCommand();
Command batchCommand();
Command statusCommand();
Command demoCommand();

}  // namespace weft::cli
