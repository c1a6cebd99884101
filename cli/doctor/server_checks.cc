#include "doctor/findings.h"
#include "doctor/units.h"
#include "service/unit_name.h"
#include "support/text.h"
#include "view/applications.h"

namespace weft::cli {
namespace {

using support::printable;

void checkStates(const arbiter::Status& status, Topic topic) {
  for (const Application& application : applicationsOf(status)) {
    // An application as a whole counts, since a master process that serves nothing is unhosted.
    const arbiter::AppStatus& app = application.whole;
    for (const Trouble& trouble : application.troubles) {
      if (trouble.state != app.state) continue;
      // The reason has the form "cause; remedy" if there is a remedy.
      const std::size_t cut = trouble.reason.find("; ");
      // A container's unit is a scope with a long number for its name.
      const std::string& name = app.unit.empty() || !app.allocation.empty() ? app.name : app.unit;
      topic.warn(describeProcess(name, app.pid, app.labels) + " is " + nameOf(trouble.state) +
                     ": " + trouble.reason.substr(0, cut),
                 cut != std::string::npos ? trouble.reason.substr(cut + 2)
                                          : "see the server's log, and `weft status`");
    }
  }
  topic.otherwise("none is unhosted or without cores");
}

void checkDropIns(const Machine& machine, Findings& findings) {
  Topic topic(findings, "drop-ins");
  bool hasAny = false;
  for (const auto& [name, unit] : readUnits(machine)) {
    if (unit.copiedCommand.empty() || unit.command.empty()) continue;
    hasAny = true;
    if (unit.copiedCommand == unit.command) continue;
    const std::string path = printable(unit.copiedIn);
    const std::string enable = "run `weft enable " + printable(name);
    topic.warn(
        "the ExecStart= of " + printable(name) + " is no longer the one that " + path + " copied",
        unit.copiedIn.ends_with(name + ".d/weft.conf") ? enable + " --refresh`"
        : unit.copiedIn.ends_with("/weft.conf")
            ? enable + "`"
            : std::string("remove that link, and ").append(enable) + "`");
  }
  if (hasAny) topic.otherwise("each has its service's current ExecStart=");
}

}  // namespace

void checkServers(const Machine& machine, Findings& findings) {
  if (machine.arbiter.status) checkStates(*machine.arbiter.status, {findings, "servers"});
  checkDropIns(machine, findings);
}

}  // namespace weft::cli
