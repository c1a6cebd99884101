#include "io/transfer_batch.h"

#include <algorithm>
#include <utility>

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A core cannot end a turn, so it cannot keep one long turn from holding up a batch. After two
// delays of kLongDelay or more within kFewBatches, it stops batching for kPauseFactor times as long
// as the second. A lone delay is more likely to be the kernel's doing.
constexpr auto kLongDelay = 200us;
constexpr std::uint64_t kFewBatches = 16;
constexpr int kPauseFactor = 20;
constexpr auto kLongestPause = 1s;

}  // namespace

bool TransferBatch::tryAdd(Entry& entry) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || size_ == kCapacity) return false;
  if (size_ == 0) {
    const Time now = Clock::now();
    if (now < pausedUntil_) return false;
    since_.store(now, std::memory_order_relaxed);
  }
  entries_[size_++] = &entry;
  return true;
}

bool TransferBatch::withdraw(Entry& entry) {
  const std::lock_guard lock(mutex_);
  if (entry.isDone()) return false;
  const auto end = entries_.begin() + size_;
  const auto place = std::find(entries_.begin(), end, &entry);
  std::copy(place + 1, end, place);
  if (--size_ == 0) takeAll();
  return true;
}

void TransferBatch::rescue() {
  if (since() == kNever) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || size_ == 0) return;
  for (Entry* entry : takeAll()) entry->finish(entry->transfer.makeCall());
}

std::span<TransferBatch::Entry* const> TransferBatch::takeAll() {
  const Time now = Clock::now();
  ++batches_;
  if (const Nanoseconds delay = now - since(); delay >= kLongDelay) {
    if (batches_ <= waryUntil_) {
      pausedUntil_ = now + std::min<Nanoseconds>(kPauseFactor * delay, kLongestPause);
    }
    waryUntil_ = batches_ + kFewBatches;
  }
  since_.store(kNever, std::memory_order_relaxed);
  return std::span(entries_).first(std::exchange(size_, 0));
}

}  // namespace weft::detail
