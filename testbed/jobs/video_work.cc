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

constexpr int kClipFrames = 48;

struct Encoding {
  int width;
  int height;
  const char* preset;
  const char* bFrames;
  // x264 reads at most so many frames ahead. From then on it takes one for each that it encodes.
  int lookAheadFrames;
};

// A short round counts dozens of these frames. With B-frames x264 would take them in bursts.
constexpr Encoding kSmall{176, 144, "veryfast", "0", 32};
// These are too few to count in a short round, but x264's threads keep a CPU for longer at a time,
// which is harder on a server that waits for it.
constexpr Encoding kLarge{352, 288, "medium", "3", 64};

using Frame = std::vector<unsigned char>;

// In 4:2:0 planes: two textures that slide over each other, with some grain.
std::vector<Frame> makeClip(const Encoding& encoding) {
  std::minstd_rand grain;  // NOLINT(bugprone-random-generator-seed): the same clip every time
  std::vector<Frame> clip(kClipFrames);
  for (int time = 0; time < kClipFrames; ++time) {
    for (int row = 0; row < encoding.height * 3 / 2; ++row) {
      for (int column = 0; column < encoding.width; ++column) {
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
  const Encoding& encoding = page.job == Job::kLargeX264 ? kLarge : kSmall;
  const auto clip = makeClip(encoding);
  // As many threads as x264 would choose for so many CPUs, even when it is pinned.
  const std::string threads = std::to_string(workers * 3 / 2);
  const std::string size = std::to_string(encoding.width) + "x" + std::to_string(encoding.height);
  int ends[2];
  if (::pipe(ends) != 0) failJob("cannot make a pipe");
  const pid_t encoder = ::fork();
  if (encoder < 0) failJob("cannot start x264");
  if (encoder == 0) {
    ::dup2(ends[0], STDIN_FILENO);
    ::close(ends[1]);
    ::execlp("x264", "x264", "--quiet", "--no-progress", "--preset", encoding.preset, "--bframes",
             encoding.bFrames, "--threads", threads.c_str(), "--demuxer", "raw", "--input-res",
             size.c_str(), "--output", "/dev/null", "-", nullptr);
    failJob("cannot run x264");
  }
  ::close(ends[0]);
  ::signal(SIGPIPE, SIG_IGN);
  for (long fed = 0;; ++fed, countProduct(page)) {
    feed(ends[1], clip[fed % kClipFrames]);
    if (fed == encoding.lookAheadFrames) page.workersStarted += workers;
  }
}

}  // namespace weft::testbed
