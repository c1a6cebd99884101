// What the processes of the grant experiment are made of.
#pragma once

#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "support/error.h"

namespace weft::bench {

inline double inMicros(std::chrono::duration<double, std::micro> time) { return time.count(); }

// A T in memory that processes forked later share with this one. The parent owns it, and the T must
// be safe to use from all of them.
template <typename T>
class Shared {
 public:
  Shared() {
    void* page =
        ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) support::throwErrno("cannot map shared memory");
    value_ = new (page) T();
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { ::munmap(value_, sizeof(T)); }

  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }

 private:
  T* value_;
};

// Wakes a thread in another process, with one futex call on each side. It lives inside a Shared,
// and any thread may call it.
class Bell {
 public:
  Bell() { ::sem_init(&semaphore_, /*pshared=*/1, 0); }
  void ring() { ::sem_post(&semaphore_); }
  void wait() { TEMP_FAILURE_RETRY(::sem_wait(&semaphore_)); }

 private:
  sem_t semaphore_{};
};

// A forked process that runs `body`. It is killed when this object is destroyed, or when the thread
// that made it ends. That thread owns it and is its only caller.
class Fork {
 public:
  template <typename Body>
  explicit Fork(Body body) : pid_(::fork()) {
    if (pid_ < 0) support::throwErrno("cannot fork");
    if (pid_ > 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      body();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    ::_exit(1);
  }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork() {
    ::kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  }

  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

}  // namespace weft::bench
