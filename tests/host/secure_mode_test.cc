// Compares the prediction of the loader's secure mode with what the kernel then does.
#include <grp.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>

#include "helpers/conditions.h"
#include "host/profiles/hostable.h"
#include "testbed/temporary_directory.h"

namespace weft::host {
namespace {

constexpr uid_t kNobody = 65534;
constexpr int kSetupFailed = 100;
constexpr int kWronglyPredicted = 101;

// A program that root owns, and the process that executes it.
struct Case {
  const char* name;
  // A part of the obstacle; empty if the loader stays out of secure mode.
  std::string cause;
  mode_t mode = 0755;
  // The file's sets of capabilities, each of which is empty or holds CAP_IPC_LOCK.
  bool permitted = false;
  bool inheritable = false;
  bool effective = false;
  uid_t realUser = kNobody;
  uid_t effectiveUser = kNobody;
  bool nosuid = false;
  bool noNewPrivileges = false;
  bool boundsCapability = false;
};

bool install(const Case& trial, const std::string& folder, const std::string& program) {
  if (::unshare(CLONE_NEWNS) != 0 || ::mount("", "/", "", MS_REC | MS_PRIVATE, "") != 0 ||
      ::mount("none", folder.c_str(), "tmpfs", trial.nosuid ? MS_NOSUID : 0, "mode=755") != 0) {
    return false;
  }
  std::filesystem::copy_file("/usr/bin/printenv", program);
  if (::chmod(program.c_str(), trial.mode) != 0) return false;
  if (!trial.permitted && !trial.inheritable) return true;
  vfs_cap_data sets{.magic_etc = VFS_CAP_REVISION_2};
  if (trial.effective) sets.magic_etc |= VFS_CAP_FLAGS_EFFECTIVE;
  if (trial.permitted) sets.data[0].permitted = CAP_TO_MASK(CAP_IPC_LOCK);
  if (trial.inheritable) sets.data[0].inheritable = CAP_TO_MASK(CAP_IPC_LOCK);
  return ::setxattr(program.c_str(), "security.capability", &sets, sizeof sets, 0) == 0;
}

bool becomeCaller(const Case& trial) {
  return (!trial.boundsCapability || ::prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK, 0, 0, 0) == 0) &&
         ::setgroups(0, nullptr) == 0 && ::setgid(kNobody) == 0 &&
         ::setreuid(trial.realUser, trial.effectiveUser) == 0 &&
         (!trial.noNewPrivileges || ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
}

// In secure mode the loader removes LD_LIBRARY_PATH, so that printenv exits with status 1.
[[noreturn]] void predictAndExecute(const Case& trial, const std::string& folder) {
  const std::string program = folder + "/printenv";
  if (!install(trial, folder, program) || !becomeCaller(trial)) ::_exit(kSetupFailed);
  const std::string obstacle = obstacleToHosting(program);
  if (obstacle.empty() != trial.cause.empty() || obstacle.find(trial.cause) == std::string::npos) {
    ::_exit(kWronglyPredicted);
  }
  const std::array<const char*, 2> environment{"LD_LIBRARY_PATH=/nonexistent", nullptr};
  ::execle(program.c_str(), "printenv", "LD_LIBRARY_PATH", nullptr, environment.data());
  ::_exit(kSetupFailed);
}

TEST(SecureMode, IsPredictedAsTheKernelDecides) {
  WEFT_REQUIRE(::geteuid() == 0, "needs root");
  WEFT_REQUIRE(::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0, "needs set-user-ID programs to work");
  const std::vector<Case> trials = {
      {"plain", ""},
      {"set-user-ID", "set-user-ID", 04755},
      {"set-user-ID and unreadable", "set-user-ID", 04711},
      {"set-group-ID", "set-group-ID", 02755},
      {"set-group-ID without the group's right", "", 02745},
      {.name = "set-user-ID to the caller", .mode = 04755, .realUser = 0, .effectiveUser = 0},
      {.name = "set-user-ID on nosuid", .mode = 06755, .nosuid = true},
      {.name = "set-user-ID under no_new_privs", .mode = 06755, .noNewPrivileges = true},
      {.name = "differing IDs", .cause = "real and effective", .realUser = 0},
      {.name = "+ep", .cause = "capabilit", .permitted = true, .effective = true},
      {.name = "+p", .cause = "capabilit", .permitted = true},
      {.name = "+i", .inheritable = true},
      {.name = "+ei", .cause = "capabilit", .inheritable = true, .effective = true},
      {.name = "+p outside the bounding set", .permitted = true, .boundsCapability = true},
      {.name = "+p under no_new_privs", .permitted = true, .noNewPrivileges = true},
      {.name = "+ep under no_new_privs",
       .cause = "capabilit",
       .permitted = true,
       .effective = true,
       .noNewPrivileges = true},
      {.name = "+ep on nosuid", .permitted = true, .effective = true, .nosuid = true},
      {.name = "+ep for root",
       .permitted = true,
       .effective = true,
       .realUser = 0,
       .effectiveUser = 0}};
  const testbed::TemporaryDirectory directory;
  for (const Case& trial : trials) {
    const pid_t child = ::fork();
    if (child == 0) predictAndExecute(trial, directory.path());
    int status = 0;
    ASSERT_EQ(::waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFEXITED(status)) << trial.name;
    WEFT_REQUIRE(WEXITSTATUS(status) != kSetupFailed, "needs to mount, and to set capabilities");
    EXPECT_EQ(WEXITSTATUS(status), trial.cause.empty() ? 0 : 1) << trial.name;
  }
}

}  // namespace
}  // namespace weft::host
