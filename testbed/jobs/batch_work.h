// The kinds of work that weft-batch-job does. Each counts its progress in the page and never
// returns. Unless it says otherwise, one call is one worker.
#pragma once

#include <sys/types.h>

#include "jobs/batch_page.h"

namespace weft::testbed {

// Maps fresh memory, touches each page of it and unmaps it.
[[noreturn]] void faultPages(BatchPage& page);

// Reads and rewrites a buffer that is larger than the caches, from end to end.
[[noreturn]] void streamMemory(BatchPage& page);

// Forks a process that writes a small temporary file and reads it back.
[[noreturn]] void forkAndWriteFiles(BatchPage& page);

// Runs the C compiler on generated source.
[[noreturn]] void compileFiles(BatchPage& page);

// Feeds a generated clip, again and again, to one x264 that stands for `workers`.
[[noreturn]] void encodeVideo(BatchPage& page, int workers);

// Counts one product on the caller's CPU.
void countProduct(BatchPage& page);

// Prints `what` and errno's text, and exits with 1.
[[noreturn]] void failJob(const char* what);

// Waits for the child process called `name`, and exits with 1 if it failed.
void awaitSuccess(pid_t child, const char* name);

}  // namespace weft::testbed
