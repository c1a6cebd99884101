#include "daemon/isolate/followers.h"

#include <utility>

namespace weft::arbiter {

void Followers::add(const CpusFile& file, Timing timing, std::function<void()> follow) {
  followers_.push_back({&file, timing, std::move(follow)});
  if (areBehind()) left_ = followers_.size();
}

void Followers::remove(const CpusFile& file) {
  std::erase_if(followers_, [&](const Follower& follower) { return follower.file == &file; });
  if (areBehind()) left_ = followers_.size();
}

void Followers::fallBehind() {
  std::size_t written = 0;
  for (const Follower& follower : followers_) {
    if (follower.timing == Timing::kAfterGrant) continue;
    follower.follow();
    if (++written == kMostBeforeGrant) break;
  }
  left_ = written == followers_.size() ? 0 : followers_.size();
}

void Followers::step() {
  if (!areBehind()) return;
  --left_;
  next_ %= followers_.size();
  followers_[next_++].follow();
}

void Followers::catchUp() {
  while (areBehind()) step();
}

}  // namespace weft::arbiter
