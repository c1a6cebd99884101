// The batch job that encodes video.

#include <unistd.h>

#include <csignal>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "jobs/batch_work.h"

namespace weft::testbed {
namespace {

// The clip is small and the preset fast, so that a short round counts dozens of frames. There are
// no B-frames, which x264 would take in bursts.
constexpr int kWidth = 176;
constexpr int kHeight = 144;
constexpr int kClipFrames = 48;
// x264 reads fewer than this many frames ahead. From then on it takes one for each that it encodes.
constexpr int kLookAheadFrames = 32;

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

// Stopping and continuing the job cuts a write short.
void feed(int pipe, std::span<const unsigned char> bytes) {
  while (!bytes.empty()) {
    const auto written = ::write(pipe, bytes.data(), bytes.size());
    if (written < 0) failJob("x264 has ended");
    bytes = bytes.subspan(written);
  }
}

}  // namespace

void encodeVideo(BatchPage& page, int workers) {
  const auto clip = makeClip();
  // As many threads as x264 would choose for so many CPUs, even when it is pinned.
  const std::string threads = std::to_string(workers * 3 / 2);
  const std::string size = std::to_string(kWidth) + "x" + std::to_string(kHeight);
  int ends[2];
  if (::pipe(ends) != 0) failJob("cannot make a pipe");
  const pid_t encoder = ::fork();
  if (encoder < 0) failJob("cannot start x264");
  if (encoder == 0) {
    ::dup2(ends[0], STDIN_FILENO);
    ::close(ends[1]);
    ::execlp("x264", "x264", "--quiet", "--no-progress", "--preset", "veryfast", "--bframes", "0",
             "--threads", threads.c_str(), "--demuxer", "raw", "--input-res", size.c_str(),
             "--output", "/dev/null", "-", nullptr);
    failJob("cannot run x264");
  }
  ::close(ends[0]);
  ::signal(SIGPIPE, SIG_IGN);
  for (long fed = 0;; ++fed, countProduct(page)) {
    feed(ends[1], clip[fed % kClipFrames]);
    if (fed == kLookAheadFrames) page.workersStarted += workers;
  }
}

}  // namespace weft::testbed
