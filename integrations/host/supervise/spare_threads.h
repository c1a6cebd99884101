// Kernel threads that wait for Weft to need them.
//
// HAProxy and others guard against exploits by setting RLIMIT_NPROC to zero once they have started.
// The runtime could then not start, or start again. So some threads are made just before that, and
// they run the functions of Weft's own threads, one after another. The limit stays as the server
// set it.
//
// Any thread may call these functions, on its own kernel thread.
#pragma once

#include <pthread.h>

namespace weft::host {

// Makes sure that `count` spare threads have been started, as far as the kernel allows.
void addSpareThreads(int count);

// As pthread_create(), on a spare thread. False if none is free.
bool runOnSpareThread(pthread_t* thread, void* (*function)(void*), void* argument);

// As pthread_join(), after which the thread is free again. False if it is not a spare thread.
bool joinSpareThread(pthread_t thread);

bool hasSpareThreads();
// Ends each one, as soon as it has nothing to run.
void endSpareThreads();
// For the child of a fork, which has none of them.
void forgetSpareThreads();

}  // namespace weft::host
