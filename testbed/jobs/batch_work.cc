#include "jobs/batch_work.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace weft::testbed {

void countProduct(BatchPage& page) { ++page.products[::sched_getcpu()]; }

void failJob(const char* what) {
  std::perror(what);
  ::_exit(1);
}

void awaitSuccess(pid_t child, const char* name) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) != child) failJob(name);
  if (status == 0) return;
  std::fprintf(stderr, "%s failed, with wait status %d\n", name, status);
  ::_exit(1);
}

}  // namespace weft::testbed
