// The batch job that spends its time in the kernel: on processes, a file system and the page cache.

#include <unistd.h>

#include <array>
#include <cstdio>

#include "jobs/batch_work.h"

namespace weft::testbed {
namespace {

// A worker has one file at a time, so it never uses more than 256 KiB of the disk.
constexpr long kBlockBytes = 16 << 10;
constexpr long kBlocks = 16;

// Runs in the child of a process with threads, so it makes only system calls.
bool writeAndReadBack(int file) {
  std::array<char, kBlockBytes> block;
  block.fill('w');
  for (long index = 0; index < kBlocks; ++index) {
    if (::write(file, block.data(), kBlockBytes) != kBlockBytes) return false;
  }
  for (long index = 0; index < kBlocks; ++index) {
    if (::pread(file, block.data(), kBlockBytes, index * kBlockBytes) != kBlockBytes) return false;
  }
  return true;
}

}  // namespace

void forkAndWriteFiles(BatchPage& page) {
  for (bool first = true;; first = false) {
    // The file has no name, so nothing is left behind when the job is killed.
    std::FILE* file = std::tmpfile();
    if (file == nullptr) failJob("cannot create a file in /tmp");
    const int descriptor = ::fileno(file);
    const pid_t writer = ::fork();
    if (writer < 0) failJob("cannot start another process");
    if (writer == 0) ::_exit(writeAndReadBack(descriptor) ? 0 : 1);
    awaitSuccess(writer, "writing 256 KiB to /tmp");
    std::fclose(file);
    countProduct(page);
    if (first) ++page.workersStarted;
  }
}

}  // namespace weft::testbed
