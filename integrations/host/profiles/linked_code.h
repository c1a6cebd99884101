// What the code that is loaded in this process shows about whether it can be hosted.
#pragma once

namespace weft::host {

// The kernel ties restartable sequences and io_uring requests to a kernel thread, and programs use
// both without a call that could be wrapped.
inline constexpr const char* kUsesRseq =
    "it uses restartable sequences (rseq), as tcmalloc's per-CPU caches do; turn those off";
inline constexpr const char* kUsesIoUring = "it uses io_uring; configure it to use only epoll";

// One of the above, if the program or a library of its own imports a symbol for that. Else null.
const char* obstacleInLinkedCode();

}  // namespace weft::host
