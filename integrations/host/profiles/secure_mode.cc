#include "host/profiles/secure_mode.h"

#include <endian.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace weft::host {
namespace {

bool forbidsNewPrivileges() { return ::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1; }

bool isOnNosuidMount(const std::string& path) {
  struct statvfs mount = {};
  return ::statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOSUID) != 0;
}

// Whether the file's capabilities are marked as effective, or give the caller any.
bool capabilitiesTakeEffect(const std::string& path) {
  // Capabilities that belong to another user namespace come in a longer record, which does not fit.
  vfs_cap_data file{};
  if (::getxattr(path.c_str(), "security.capability", &file, sizeof file) <= 0) return false;
  if ((le32toh(file.magic_etc) & VFS_CAP_FLAGS_EFFECTIVE) != 0) return true;

  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, VFS_CAP_U32> own{};
  if (::syscall(SYS_capget, &header, own.data()) != 0) return true;
  const bool mayGain = !forbidsNewPrivileges();
  for (unsigned capability = 0; capability < 32 * own.size(); ++capability) {
    const std::size_t word = CAP_TO_INDEX(capability);
    const auto isIn = [&](std::uint32_t set) { return (set & CAP_TO_MASK(capability)) != 0; };
    const bool given =
        (isIn(le32toh(file.data[word].permitted)) &&
         ::prctl(PR_CAPBSET_READ, static_cast<unsigned long>(capability), 0, 0, 0) == 1) ||
        isIn(le32toh(file.data[word].inheritable) & own[word].inheritable);
    if (given && (mayGain || isIn(own[word].permitted))) return true;
  }
  return false;
}

}  // namespace

std::string_view causeOfSecureMode(const std::string& path) {
  struct stat file = {};
  if (::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return {};
  const bool mayBePrivileged = !isOnNosuidMount(path);
  const bool maySetIds = mayBePrivileged && !forbidsNewPrivileges();
  const bool setsUser = maySetIds && (file.st_mode & S_ISUID) != 0;
  // Without the group's right to execute, the bit means something else.
  const bool setsGroup =
      maySetIds && (file.st_mode & S_ISGID) != 0 && (file.st_mode & S_IXGRP) != 0;

  if ((setsUser && file.st_uid != ::getuid()) || (setsGroup && file.st_gid != ::getgid())) {
    return "it is set-user-ID or set-group-ID; start it as its owner";
  }
  if (::geteuid() != ::getuid() || ::getegid() != ::getgid()) {
    return "it is started with real and effective IDs that differ; set both to the same user and "
           "group";
  }
  if (mayBePrivileged && ::getuid() != 0 && capabilitiesTakeEffect(path)) {
    return "it has file capabilities; remove them with `setcap -r`, and give them as ambient "
           "capabilities instead (AmbientCapabilities= in a systemd unit)";
  }
  return {};
}

}  // namespace weft::host
