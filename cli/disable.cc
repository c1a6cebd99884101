// weft disable: removes the drop-in that `weft enable` wrote.

#include <unistd.h>

#include <cstdio>

#include "service/drop_in.h"
#include "service/drop_in_file.h"
#include "service/manager.h"
#include "service/unit_name.h"
#include "subcommands.h"
#include "support/text.h"

namespace weft::cli {
namespace {

// Throws if the service would still start through `weft run`.
void requireStock(const LoadedService& service) {
  const Assignment start = UnitSettings(service.files).last("ExecStart");
  if (!StartCommand(start.value).isWeftRun()) return;
  const std::string parent = templateOf(service.name);
  if (!parent.empty() && start.path == DropInFile(parent).path() && DropInFile(parent).read()) {
    throw std::runtime_error(service.name + " runs on Weft because its template is enabled; run " +
                             "`weft disable " + parent + "`");
  }
  throw std::runtime_error(support::printable(start.path) + " runs " + service.name +
                           " on Weft, and `weft enable` did not write it; remove or edit that " +
                           "file, and run `systemctl daemon-reload`");
}

int run(const Arguments& operands) {
  const std::string given = serviceName(operands[0]);
  if (::geteuid() != 0) throw std::runtime_error("only root can change a service; use sudo");
  const ServiceManager manager;
  LoadedService service = manager.load(given);
  const DropInFile file(service.name);
  // The drop-in may have outlived its service, so this comes before any complaint about that.
  const bool removed = file.remove();
  if (removed) std::printf("Removed %s.\n", file.path().c_str());
  if (removed || service.isOutdated) {
    manager.reload();
    service = manager.load(given);
  }
  if (service.loadState == "not-found") {
    if (removed) return 0;
    throw std::runtime_error(
        given + " does not exist; `systemctl list-unit-files --type=service` lists the services");
  }
  requireStock(service);
  const std::string name = forShell(service.name);
  if (!removed) {
    std::printf("%s is not enabled for Weft.\n", service.name.c_str());
    return 0;
  }
  std::printf(
      "A running server stays hosted. `weft off` ends that without a restart. To unload "
      "Weft too:\n  systemctl restart %s\n",
      name.c_str());
  return 0;
}

}  // namespace

Command disableCommand() {
  return {.name = "disable",
          .summary = "Make a systemd service start without Weft again",
          .operands = "UNIT",
          .runsProgram = false,
          .run = run};
}

}  // namespace weft::cli
