// The kernel threads that Weft adds to a server: the supervisor's, and the runtime's.
#pragma once

#include <pthread.h>

namespace weft::host {

// Whether the threads that the caller creates are Weft's and not the server's.
bool createsOwnThreads();

// Starts a detached thread of Weft's, which blocks every signal. Returns an error number, or 0.
// `mayBeSpare` allows it to run on one of spare_threads.h.
int startOwnThread(void (*function)(), bool mayBeSpare);

// pthread_create() for a caller that createsOwnThreads(), given the C library's. It takes a spare
// thread if there is one. A new one gets a small stack, because a server that locks its memory
// locks all of that too.
int createOwnThread(decltype(&pthread_create) create, pthread_t* thread, void* (*function)(void*),
                    void* argument);

// Call when the server has asked to lock all of its future mappings.
void noteLockedMemory();
// Call when it has chosen the CPUs of a thread. No filter forbids Weft to do the same, then.
void notePinnedThread();

}  // namespace weft::host
