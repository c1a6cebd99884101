/* Does what real launchers and daemons do to a server, for launch_test.cc.
 *
 *   awkward_program forbid NUMBER... -- COMMAND...   runs COMMAND under a seccomp filter that kills
 *                                                    it for those system calls
 *   awkward_program refuse NUMBER... -- COMMAND...   the same, but the calls fail with EPERM
 *   awkward_program daemon                           sheds all that it inherited, and then waits in
 *                                                    epoll_wait for a minute
 *   awkward_program crowd fork|spawn|thread          waits in epoll_wait, and then starts one task
 *                                                    under a limit that has room for no other
 *   awkward_program shed FUNCTION                    runs `env` in an empty environment, with that
 *                                                    function of the exec family
 */

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef USES_RSEQ
extern const ptrdiff_t __rseq_offset;
#endif

static int forbid(char** words, unsigned action) {
  struct sock_filter rules[64] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  unsigned short count = 1;
  for (; strcmp(*words, "--") != 0; ++words) {
    const unsigned number = strtoul(*words, NULL, 10);
    rules[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
    rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
  }
  rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {count, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return 1;
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 1;
  execvp(words[1], words + 1);
  return 1;
}

static int serve(void) {
  enum { kNobody = 65534 };
  closefrom(STDERR_FILENO + 1);
  clearenv();
  if (chroot("/usr") != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0) return 1;
  const int epoll = epoll_create1(0);
  struct epoll_event event;
  for (int turn = 0; turn < 6000; ++turn) epoll_wait(epoll, &event, 1, 10);
#ifdef USES_RSEQ
  return __rseq_offset == 1;
#else
  return 0;
#endif
}

static void* doNothing(void* argument) { return argument; }

static int crowd(const char* how) {
  struct epoll_event event;
  epoll_wait(epoll_create1(0), &event, 1, 10);
  // The limit counts all of a user's tasks, so this needs a user of its own.
  const struct rlimit two = {2, 2};
  if (setuid(1000000 + getpid()) != 0 || setrlimit(RLIMIT_NPROC, &two) != 0) return 1;
  pthread_t thread;
  pid_t child;
  char* words[] = {"true", NULL};
  if (strcmp(how, "thread") == 0) return pthread_create(&thread, NULL, doNothing, NULL);
  if (strcmp(how, "spawn") == 0) return posix_spawnp(&child, words[0], NULL, NULL, words, environ);
  return fork() < 0 ? errno : 0;
}

static int shed(const char* function) {
  const char* const path = "/usr/bin/env";
  char* words[] = {"env", "OWN=1", NULL};
  char* none[] = {NULL};
  clearenv();
  if (strcmp(function, "execl") == 0) execl(path, words[0], words[1], NULL);
  if (strcmp(function, "execlp") == 0) execlp(words[0], words[0], words[1], NULL);
  if (strcmp(function, "execle") == 0) execle(path, words[0], words[1], NULL, none);
  if (strcmp(function, "fexecve") == 0) fexecve(open(path, O_RDONLY), words, none);
  if (strcmp(function, "execveat") == 0) execveat(open("/usr/bin", O_PATH), "env", words, none, 0);
  return 1;
}

int main(int argc, char** argv) {
  if (argc <= 2) return serve();
  if (strcmp(argv[1], "crowd") == 0) return crowd(argv[2]);
  if (strcmp(argv[1], "shed") == 0) return shed(argv[2]);
  const int kills = strcmp(argv[1], "forbid") == 0;
  return forbid(argv + 2, kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM);
}
