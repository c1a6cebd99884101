#include "metrics/privileges.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <stdexcept>

#include "support/error.h"
#include "support/text.h"

namespace weft::cli {
namespace {

std::optional<gid_t> findSystemGroup(const char* name) {
  const group* entry = ::getgrnam(name);
  return entry != nullptr ? std::optional(entry->gr_gid) : std::nullopt;
}

}  // namespace

std::optional<gid_t> groupForMonitoring(const GroupFinder& findGroup) {
  const auto monitors = findGroup("weft-monitor");
  return monitors ? monitors : findGroup("weft");
}

void becomeUser(const std::string& user) {
  const std::string quoted = "'" + support::printable(user) + "'";
  const auto number = support::parseNumber<uid_t>(user);
  const passwd* account = number ? ::getpwuid(*number) : ::getpwnam(user.c_str());
  if (account == nullptr) {
    throw std::runtime_error("there is no user " + quoted + "; name another with --user");
  }
  const uid_t uid = account->pw_uid;
  const gid_t gid = account->pw_gid;
  const std::string name = account->pw_name;
  if (uid == 0) throw std::runtime_error("metrics are never served as root; name another --user");

  // initgroups() adds the group that it is given to those that list the user.
  if (::initgroups(name.c_str(), groupForMonitoring(findSystemGroup).value_or(gid)) != 0 ||
      ::setresgid(gid, gid, gid) != 0 || ::setresuid(uid, uid, uid) != 0 ||
      ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    support::throwErrno("cannot become the user " + quoted);
  }
}

}  // namespace weft::cli
