#include <string_view>

#include "host/launch/keeper.h"
#include "subcommands.h"

int main(int argc, char** argv) {
  using namespace weft::cli;
  using weft::host::Keeper;
  if (argc == 2 && std::string_view(argv[0]) == Keeper::kName) return Keeper::serve(argv[1]);
  return weft::support::dispatch(
      {.name = "weft",
       .summary = "Runs servers on dedicated cores, and batch jobs on the rest.",
       .noun = "command",
       .commands = {runCommand(), setCommand(), offCommand(), onCommand(), batchCommand(),
                    enableCommand(), disableCommand(), statusCommand(), topCommand(),
                    metricsCommand(), doctorCommand(), demoCommand()}},
      argc, argv);
}
