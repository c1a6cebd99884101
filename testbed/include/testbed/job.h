#pragma once

namespace weft::testbed {

// What a batch job does, and what it counts as one product.
enum class Job {
  kMatrices,    // A product of two matrices.
  kPageFaults,  // A mebibyte mapped, touched and unmapped.
  kX264,        // A frame encoded by the x264 on PATH.
};

}  // namespace weft::testbed
