#include "jobs/batch_work.h"

#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

namespace weft::testbed {
namespace {

// Small, so that a second's work is hundreds of frames.
constexpr int kWidth = 352;
constexpr int kHeight = 288;
constexpr int kClipFrames = 48;
// x264 reads about so many frames ahead. From then on it takes one for each that it encodes.
constexpr int kLookAheadFrames = 64;

using Frame = std::vector<unsigned char>;

// In 4:2:0 planes: two textures that slide over each other, with some grain.
std::vector<Frame> makeClip() {
  std::minstd_rand grain;  // NOLINT(bugprone-random-generator-seed): the same clip every time
  std::vector<Frame> clip(kClipFrames);
  for (int time = 0; time < kClipFrames; ++time) {
    for (int row = 0; row < kHeight * 3 / 2; ++row) {
      for (int column = 0; column < kWidth; ++column) {
        const int near = ((column + 3 * time) ^ (row + time)) & 0x7f;
        const int far = ((column - time + kClipFrames) * row / 64) & 0x3f;
        clip[time].push_back(static_cast<unsigned char>(near + far + grain() % 8));
      }
    }
  }
  return clip;
}

[[noreturn]] void fail(const char* what) {
  std::perror(what);
  ::_exit(1);
}

}  // namespace

void faultPages(BatchPage& page) {
  // Less than a huge page, which would take one fault.
  constexpr long kBytes = 1 << 20;
  const long pageBytes = ::sysconf(_SC_PAGESIZE);
  for (++page.workersStarted;; ++page.products[::sched_getcpu()]) {
    void* memory =
        ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail("cannot map memory");
    for (long at = 0; at < kBytes; at += pageBytes) static_cast<volatile char*>(memory)[at] = 1;
    ::munmap(memory, kBytes);
  }
}

void encodeVideo(BatchPage& page, int workers) {
  const auto clip = makeClip();
  // As many threads as x264 would choose for so many CPUs, even when it is pinned.
  const std::string threads = std::to_string(workers * 3 / 2);
  const std::string size = std::to_string(kWidth) + "x" + std::to_string(kHeight);
  int ends[2];
  if (::pipe(ends) != 0) fail("cannot make a pipe");
  const pid_t encoder = ::fork();
  if (encoder < 0) fail("cannot start x264");
  if (encoder == 0) {
    ::dup2(ends[0], STDIN_FILENO);
    ::close(ends[1]);
    ::execlp("x264", "x264", "--quiet", "--no-progress", "--threads", threads.c_str(), "--demuxer",
             "raw", "--input-res", size.c_str(), "--output", "/dev/null", "-", nullptr);
    fail("cannot run x264");
  }
  ::close(ends[0]);
  ::signal(SIGPIPE, SIG_IGN);
  for (long fed = 0;; ++fed, ++page.products[::sched_getcpu()]) {
    const Frame& frame = clip[fed % kClipFrames];
    if (::write(ends[1], frame.data(), frame.size()) != std::ssize(frame)) fail("x264 has ended");
    if (fed == kLookAheadFrames) page.workersStarted += workers;
  }
}

}  // namespace weft::testbed
