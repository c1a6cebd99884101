// The kinds of work that weft-batch-job does. Each counts its progress in the page, for ever.
#pragma once

#include "jobs/batch_page.h"

namespace weft::testbed {

// Maps fresh memory, touches each page of it and unmaps it. One call is one worker.
[[noreturn]] void faultPages(BatchPage& page);

// Feeds a generated clip, again and again, to an x264 that stands for `workers`. Exits with 1 if
// x264 ends.
[[noreturn]] void encodeVideo(BatchPage& page, int workers);

}  // namespace weft::testbed
