// The batch jobs that strain memory: its page tables, and its caches and bandwidth.

#include <unistd.h>

#include <vector>

#include "jobs/batch_work.h"

namespace weft::testbed {
namespace {

// One product. It is less than a huge page, which would take only one fault.
constexpr long kMebibyte = 1 << 20;

}  // namespace

void faultPages(BatchPage& page) {
  const long pageBytes = ::sysconf(_SC_PAGESIZE);
  for (++page.workersStarted;; countProduct(page)) {
    void* memory =
        ::mmap(nullptr, kMebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) failJob("cannot map memory");
    for (long at = 0; at < kMebibyte; at += pageBytes) static_cast<volatile char*>(memory)[at] = 1;
    ::munmap(memory, kMebibyte);
  }
}

void streamMemory(BatchPage& page) {
  // Far more than one core's share of a last-level cache.
  constexpr std::size_t kMebibytes = 64;
  constexpr std::size_t kWords = kMebibyte / sizeof(std::uint64_t);
  constexpr std::size_t kWordsPerLine = 8;
  std::vector<std::uint64_t> buffer(kMebibytes * kWords, 1);
  ++page.workersStarted;
  for (std::size_t part = 0;; part = (part + 1) % kMebibytes) {
    // One word dirties its whole cache line, so memory sets the pace and not arithmetic.
    volatile std::uint64_t* words = &buffer[part * kWords];
    for (std::size_t at = 0; at < kWords; at += kWordsPerLine) words[at] = words[at] + 1;
    countProduct(page);
  }
}

}  // namespace weft::testbed
