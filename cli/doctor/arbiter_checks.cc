#include <cerrno>

#include "doctor/findings.h"
#include "support/text.h"
#include "view/applications.h"
#include "view/lines.h"

namespace weft::cli {
namespace {

using Membership = Machine::Membership;

constexpr const char* kMakeGroup = "as root: groupadd --system weft, then reload the arbiter";

void checkPermissions(const Machine& machine, Topic topic) {
  const std::string user = "user " + std::to_string(machine.uid);
  if (machine.uid == 0) return topic.otherwise("root may have cores");
  if (const auto& status = machine.arbiter.status) {
    return topic.otherwise(user + (status->askerMayHaveCores
                                       ? " may have cores"
                                       : " may read the status, but may have no cores"));
  }

  // Without an arbiter to ask, its configuration may yet have a rule for this user.
  const auto report = machine.socketError == EACCES ? &Topic::fail : &Topic::warn;
  if (machine.membership == Membership::kNoSuchGroup) {
    (topic.*report)("there is no group weft to admit " + user, kMakeGroup);
  } else if (machine.membership == Membership::kOutside) {
    (topic.*report)(user + " is not in the group weft",
                    "sudo usermod -aG weft $USER, then log in again");
  } else if (machine.membership == Membership::kAtNextLogin) {
    (topic.*report)(user + " joined the group weft after this session began", "log in again");
  } else if (machine.socketError == EACCES) {
    topic.fail("the socket is closed to " + user + ", though it is in the group weft",
               "reload the arbiter, and see that its configuration admits the group and that the "
               "socket's folder can be entered");
  }
  topic.otherwise(user + " is in the group weft");
}

void checkAnswer(const Machine& machine, Topic topic) {
  const std::string socket = support::printable(machine.socket);
  if (const auto& status = machine.arbiter.status) {
    for (const std::string& warning : status->warnings) {
      topic.warn(
          "granted cores are not exclusive: " + warning,
          "keep that work on the reserved CPUs, " + support::formatCpuList(status->reservedCpus));
    }
    return topic.otherwise("governs " +
                           (status->scope.empty() ? "the machine" : "scope " + status->scope) +
                           " for " + countOf(applicationsOf(*status).size(), "application"));
  }
  if (machine.socketError == EACCES) {
    return topic.warn("this user cannot ask it at " + socket, "see the finding on permissions");
  }
  const bool hasSystemd = machine.has("/run/systemd/system");
  if (machine.socketError == ENOENT && !machine.socketWasNamed) {
    return topic.warn("none runs at " + socket + ", so no application's cores are exclusive",
                      hasSystemd ? "as root: systemctl enable --now weft-arbiter"
                                 : "as root: weft-arbiter --machine");
  }
  // The error has the form "cause; remedy".
  const std::string& error = machine.arbiter.error;
  const std::size_t cut = error.rfind("; ");
  topic.fail(error.substr(0, cut),
             cut != std::string::npos ? error.substr(cut + 2) : "see the arbiter's log");
}

}  // namespace

void checkArbiter(const Machine& machine, Findings& findings) {
  if (machine.socket.empty()) {
    return Topic(findings, "arbiter").otherwise("none is wanted, so cores are not exclusive");
  }
  checkPermissions(machine, {findings, "permissions"});
  checkAnswer(machine, {findings, "arbiter"});
}

}  // namespace weft::cli
