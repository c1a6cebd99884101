#pragma once

namespace weft::testbed {

// What a batch job does. Each job counts its progress in units of its own, called products.
enum class Job {
  kMatrices,    // A product is one multiplication of two matrices.
  kPageFaults,  // A product is a mebibyte mapped, touched and unmapped.
  kX264,        // A product is a small frame encoded quickly by the x264 on PATH.
  kLargeX264,   // A product is a larger frame, encoded with x264's default settings.
  kStream,      // A product is a mebibyte read and rewritten, in a buffer that outsizes the caches.
  kKernel,      // A product is a forked process that has written a file and read it back.
  kCompile,     // A product is a kibibyte of assembly written by the cc on PATH.
};

}  // namespace weft::testbed
