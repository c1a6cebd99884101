// Whether hosting has begun in this process, or has ended for good. Any thread may call these.
#pragma once

#include <functional>

namespace weft::host {

// Call once before main(). It reads the settings, and says if they are wrong.
void prepareHosting();

// In a container every process has the library, and only servers are hosted or told why not. A
// server is a process that listens or accepts, or one that such a process has forked. The
// container's first process counts as one too, once it waits in epoll_wait().
//
// Call the first after a listen() or accept() that succeeded. The second is always true outside a
// container.
void noteServing();
bool mayBeginHosting();

// Starts the Supervisor if there is none, and otherwise tells it of a new worker. This must follow
// a daemon's fork(), and the caller must be on its own kernel thread. It waits for the runtime only
// if that needs no arbiter, or briefly if the ServerProfile asks for that.
void beginHosting();

// Whether hosting has begun in this process, or in one that it was forked from. Async-signal-safe.
bool isOfServer();

// Ends hosting for good, in this process and in those that it forks. `reason` has the cause and the
// remedy, and must last for ever. The first call's reason is the one that is reported.
//
// This does not wait, and is async-signal-safe.
void endHosting(const char* reason);

// The same, for a caller on its own kernel thread. It waits a few seconds at most, until the reason
// has been reported and Weft's threads have ended.
void endHostingAndWait(const char* reason);

bool hasHostingEnded();

// A process ends with its last thread, so hosting ends with the last of the server's. The main
// thread is counted from the start. Count any other before it is created.
void noteNewThread();
void noteEndOfThread();

// Whether Weft has threads in this process.
bool hasOwnThreads();

// For a call that starts a thread or a process, and returns 0 or an error number. If it may have
// failed because of Weft's threads, this ends hosting and repeats it. The caller must be on its own
// kernel thread.
int withRoomForTask(const std::function<int()>& start);

}  // namespace weft::host
