#include "subcommands.h"

int main(int argc, char** argv) {
  using namespace weft::cli;
  return weft::support::dispatch(
      {.name = "weft",
       .summary = "Runs servers on dedicated cores, and batch jobs on the rest.",
       .noun = "command",
       .commands = {runCommand(), setCommand(), offCommand(), onCommand(), batchCommand(),
                    enableCommand(), disableCommand(), statusCommand(), topCommand(),
                    metricsCommand(), doctorCommand(), demoCommand()}},
      argc, argv);
}
