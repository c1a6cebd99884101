// weft batch: becomes a command that keeps to the unmanaged cores.

#include "arbiter/control.h"
#include "executable.h"
#include "socket_choice.h"
#include "subcommands.h"

namespace weft::cli {
namespace {

int run(const Arguments& operands) {
  Executable job(operands);
  const auto socket = chosenSocketOrNone("the command may run on any core");
  if (socket != kNoSocket) arbiter::joinUnmanaged(socket);
  job.exec();
}

}  // namespace

Command batchCommand() {
  return {.name = "batch",
          .summary = "Run a command on the cores that no application holds",
          .flags = {"socket"},
          .operands = "COMMAND [ARGS...]",
          .run = run};
}

}  // namespace weft::cli
