#pragma once

#include <functional>
#include <vector>

#include "daemon/os/cpus_file.h"

namespace weft::arbiter {

// The cpusets that have to be rewritten whenever the unmanaged CPUs change. The kernel visits each
// task of a cpuset at such a write, and a machine may have hundreds of them, so a grant waits for
// only a few. The event loop rewrites the others afterwards, one at a time, and serves requests in
// between. Meanwhile the holder's priority keeps their tasks from delaying it.
//
// Cpusets owns this, and only the main thread calls it.
class Followers {
 public:
  enum class Timing { kBeforeGrant, kAfterGrant };
  // Beyond this many, the followers that ask for kBeforeGrant are rewritten afterwards too.
  static constexpr int kMostBeforeGrant = 4;

  // `follow` brings `file` up to date, and does nothing if it is.
  void add(const CpusFile& file, Timing timing, std::function<void()> follow);
  void remove(const CpusFile& file);

  // Says that they are all out of date, and rewrites those that a grant waits for.
  void fallBehind();
  bool areBehind() const { return left_ > 0; }
  // Rewrites the next one, or all that are left.
  void step();
  void catchUp();

 private:
  struct Follower {
    const CpusFile* file;
    Timing timing;
    std::function<void()> follow;
  };

  std::vector<Follower> followers_;
  // This goes round and is never reset, so that frequent changes cannot keep the last ones waiting.
  std::size_t next_ = 0;
  // How many steps it takes until all are up to date.
  std::size_t left_ = 0;
};

}  // namespace weft::arbiter
