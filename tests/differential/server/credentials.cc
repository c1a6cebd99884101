// Scenes in which a worker changes the credentials of the process, or those of its own thread. They
// need root, and keep it as the saved ID.
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>

#include "credentials.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

void changeProcess(Stage& stage, const std::function<int()>& change) {
  std::vector<gid_t> groups(static_cast<std::size_t>(::getgroups(0, nullptr)));
  require(::getgroups(static_cast<int>(groups.size()), groups.data()) >= 0, "getgroups");
  const gid_t group = ::getgid();
  stage.first.run([&] {
    noteResult("change", change());
    noteCredentials();
  });
  stage.onEveryWorker(noteCredentials);
  noteCredentialsOfAllThreads();
  stage.second.run([&] {
    require(::setresuid(0, 0, 0) == 0 && ::setresgid(group, group, group) == 0 &&
                ::setgroups(groups.size(), groups.data()) == 0,
            "becoming root again");
  });
  stage.first.run(noteCredentials);
}

// The change must last through epoll_wait(), and reach no other worker.
void changeThread(Stage& stage, const std::function<long()>& change, const Worker::Turn& observe) {
  Worker changed("changed");
  changed.run([&] { noteResult("change", change()); });
  changed.run(observe);
  stage.first.run(observe);
  changed.run(observe);
  stage.second.run(observe);
}

long dropCapabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> none{};
  return ::syscall(SYS_capset, &header, none.data());
}

// Makes getppid() fail for the calling thread.
long installFilter(bool throughPrctl) {
  std::array<sock_filter, 4> code{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  return throughPrctl ? ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)
                      : ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

// These limit only what the thread can gain by exec(), so the host library leaves it hosted.
void noteLimitsOnPrivileges() {
  noteResult("no new privileges", ::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
  noteResult("may gain CAP_KILL", ::prctl(PR_CAPBSET_READ, CAP_KILL, 0, 0, 0));
  noteText("credentials", credentialsIn("/proc/self/task/" + std::to_string(::gettid())));
}

void noteFilter() { noteFact("filtered", rawSystemCall(SYS_getppid) == -EPERM); }

}  // namespace

void addCredentials(Scenes& scenes) {
  const auto add = [&](const std::string& name, int (*change)()) {
    scenes.push_back({"credentials/" + name, [=](Stage& stage) { changeProcess(stage, change); }});
  };
  add("seteuid", [] { return ::seteuid(kNobody); });
  add("setreuid", [] { return ::setreuid(kNobody, 0); });
  add("setresuid", [] { return ::setresuid(kNobody, kNobody, 0); });
  add("setgid", [] { return ::setgid(kNobody); });
  add("setegid", [] { return ::setegid(kNobody); });
  add("setregid", [] { return ::setregid(kNobody, 1); });
  add("setresgid", [] { return ::setresgid(1, 2, kNobody); });
  add("setgroups", [] { return ::setgroups(2, std::array<gid_t, 2>{7, kNobody}.data()); });
  add("initgroups", [] { return ::initgroups("nobody", kNobody); });
  add("refused", [] { return ::seteuid(kNobody) == 0 ? ::setuid(1) : 0; });

  const auto addOwn = [&](const std::string& name, long (*change)(), void (*observe)()) {
    scenes.push_back(
        {"credentials/own/" + name, [=](Stage& stage) { changeThread(stage, change, observe); }});
  };
  addOwn(
      "setfsuid", []() -> long { return ::setfsuid(kNobody); }, noteCredentials);
  addOwn(
      "setfsgid", []() -> long { return ::setfsgid(kNobody); }, noteCredentials);
  addOwn(
      "SYS_setresuid", [] { return ::syscall(SYS_setresuid, kNobody, kNobody, 0); },
      noteCredentials);
  addOwn("SYS_capset", dropCapabilities, noteCredentials);
  addOwn(
      "PR_CAPBSET_DROP", []() -> long { return ::prctl(PR_CAPBSET_DROP, CAP_KILL, 0, 0, 0); },
      noteLimitsOnPrivileges);
  addOwn(
      "PR_SET_NO_NEW_PRIVS", []() -> long { return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); },
      noteLimitsOnPrivileges);
  addOwn(
      "PR_SET_KEEPCAPS", []() -> long { return ::prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0); },
      [] { noteResult("keeps capabilities", ::prctl(PR_GET_KEEPCAPS, 0, 0, 0, 0)); });
  addOwn(
      "PR_SET_SECCOMP", [] { return installFilter(true); }, noteFilter);
  addOwn(
      "SYS_seccomp", [] { return installFilter(false); }, noteFilter);
}

}  // namespace weft::differential
