// Preloaded, this makes a process believe that it may run on three CPUs. A runtime with no arbiter
// then starts up to three cores, however few CPUs the process really has.

#include <sched.h>

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t* set) {
  (void)pid;
  CPU_ZERO_S(size, set);
  for (size_t cpu = 0; cpu < 3; ++cpu) CPU_SET_S(cpu, size, set);
  return 0;
}
