#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "sched/mask_and_count.h"
#include "thread/thread_record.h"

namespace weft::detail {

template <typename Visit>
void forEachSlot(SlotMask slots, Visit visit) {
  for (; slots != 0; slots &= slots - 1) visit(std::countr_zero(slots));
}

// A thread that was taken out of its slot, and what it waits for.
struct Evicted {
  Thread* thread;
  // kRunnable, or the word that it suspended itself on.
  Word suspendedOn;
  Time deadline;
};

// The 56 slots of one core. Its Dispatcher owns it. Any thread may claim a free slot and then
// publish to its mailbox. All else is for the holder of the core's DispatchLock, who alone frees
// slots and changes their occupants.
class SlotTable {
 public:
  static constexpr int kNone = -1;

  SlotTable() {
    for (int slot = 0; slot < kSlots; ++slot) {
      bare_[slot].word.store(kBare, std::memory_order_relaxed);
      makeBare(slot);
    }
  }

  // ---- For any thread ----

  MaskAndCount state(std::memory_order order = std::memory_order_relaxed) const {
    return MaskAndCount(state_.load(order));
  }
  void prefetchState() const { prefetchForWrite(&state_); }
  std::int64_t contendedClaims() const { return contended_.load(std::memory_order_relaxed); }

  // Takes the lowest free slot of the state that it returns, if that state hasRoom().
  MaskAndCount claim() {
    std::uint64_t bits = state_.load(std::memory_order_relaxed);
    for (;;) {
      const MaskAndCount before(bits);
      if (!before.hasRoom()) return before;
      const std::uint64_t after =
          (bits & ~MaskAndCount::kAsleep) + MaskAndCount::weightOf(before.lowestFreeSlot());
      // Acquires what free() released: the slot's occupant, and the end of its last thread.
      if (state_.compare_exchange_strong(bits, after)) return before;
      contended_.fetch_add(1, std::memory_order_relaxed);
    }
  }

  // Stable for the slot's claimant until it publishes; for others it is a hint.
  Mailbox& mailbox(int slot) const { return *occupants_[slot].load(std::memory_order_relaxed); }

  // Starts to fetch the mailbox that is the likeliest to have its turn after `slot`.
  void prefetchAfter(int slot) const { __builtin_prefetch(&mailbox((slot + 1) % kSlots)); }

  // Publishes a handoff to a slot that the caller has claimed.
  void handOff(int slot, Thread* thread) {
    Mailbox* box = &bare_[slot];
    Word word = kBare;
    // A bare mailbox is written without a load, after which the polling core could take it back.
    if (!isBare_[slot].load(std::memory_order_relaxed)) {
      box = &mailbox(slot);
      prefetchForWrite(box);
      word = box->word.load(std::memory_order_relaxed);
    }
    box->handoff = thread;
    box->word.store(word | kHandoff, std::memory_order_release);
  }

  void open() { state_.fetch_and(~MaskAndCount::kClosed); }
  void close() { state_.fetch_or(MaskAndCount::kClosed); }

  // ---- For the holder of the lock ----

  // Makes the next claim cheaper for another core, and dearer for this one.
  void offerState() const { moveToSharedCache(&state_); }

  // Succeeds only if no slot is taken. Any later claim sees the flag.
  bool markAsleep() {
    std::uint64_t empty = state().bits() & MaskAndCount::kClosed;
    return state_.compare_exchange_strong(empty, empty | MaskAndCount::kAsleep);
  }
  void markAwake() { state_.fetch_and(~MaskAndCount::kAsleep); }

  // The first slot after `last`, going round, whose word has changed; or kNone.
  //
  // This does not read the MaskAndCount, which would cost a creation a second cache miss. Claims
  // take the lowest free slot, so the first claim that is not yet known is in the lowest slot not
  // known to be taken. refresh() finds those beyond a claimant that is slow to publish.
  [[gnu::always_inline]] int findRunnable(int last) {
    const int first = last + 1;
    for (SlotMask rest = std::rotr(polled(), first); rest != 0; rest &= rest - 1) {
      const int slot = (std::countr_zero(rest) + first) & 63;
      if (word(slot) != suspendedOn_[slot]) {
        known_ |= slotBit(slot);
        return slot;
      }
    }
    return kNone;
  }

  // Returns the number of slots taken.
  int refresh() {
    const MaskAndCount now = state();
    known_ = now.mask();
    return now.count();
  }

  Word word(int slot) const { return mailbox(slot).word.load(std::memory_order_acquire); }
  Thread& thread(int slot) const { return static_cast<Thread&>(mailbox(slot)); }
  bool hasYielded(int slot) const { return suspendedOn_[slot] == kRunnable; }

  void markYielded(int slot) { suspendedOn_[slot] = kRunnable; }

  void markWaiting(int slot, Word seen, Time deadline) {
    suspendedOn_[slot] = seen;
    waiting_ |= slotBit(slot);
    if (deadline != kNever) {
      timed_ |= slotBit(slot);
      deadlines_[slot] = deadline;
      earliest_ = std::min(earliest_, deadline);
    }
  }

  void endWait(int slot) {
    waiting_ &= ~slotBit(slot);
    longWaiting_ &= ~slotBit(slot);
    timed_ &= ~slotBit(slot);
  }

  // Frees the slot of a thread that has ended, leaving its record there.
  void vacate(int slot, Word vacant) {
    suspendedOn_[slot] = vacant;
    isBare_[slot].store(false, std::memory_order_relaxed);
    free(slot);
  }

  // Makes the threads whose deadlines have come runnable.
  void expire(Time now) {
    if (now < earliest_) return;
    earliest_ = kNever;
    forEachSlot(timed_, [&](int slot) {
      if (deadlines_[slot] > now) {
        earliest_ = std::min(earliest_, deadlines_[slot]);
      } else {
        endWait(slot);
        markYielded(slot);
      }
    });
  }

  // Slots whose threads have suspended themselves to wait and have not run since.
  SlotMask waiting() const { return waiting_; }

  // Those of them that were already waiting at the previous call.
  SlotMask takeLongWaiting() { return std::exchange(longWaiting_, waiting_); }

  // Whether the slot holds a thread or a handoff, and not just a claim.
  bool isPublished(int slot) const { return (word(slot) & (kLive | kHandoff)) != 0; }

  // Carries out the slot's handoff. The slot is then runnable, or free if the claim was given up.
  // Returns the vacant record that was displaced, if any, whose stack the caller must not be on.
  Thread* acceptHandoff(int slot) {
    Mailbox& box = mailbox(slot);
    Thread* const arriving = box.handoff;
    // The waker has this line, and the thread reads it first. That overlaps with the switch.
    __builtin_prefetch(arriving);
    const Word before = suspendedOn_[slot];
    box.word.store(before, std::memory_order_relaxed);
    if (arriving == nullptr) {
      free(slot);
      return nullptr;
    }
    occupants_[slot].store(arriving, std::memory_order_relaxed);
    markYielded(slot);
    return (before & kBare) != 0 ? nullptr : static_cast<Thread*>(&box);
  }

  // Takes a live thread that is not running out of its slot, and frees the slot.
  Evicted evict(int slot) {
    const bool timed = (timed_ & slotBit(slot)) != 0;
    const Evicted evicted{&thread(slot),
                          (waiting_ & slotBit(slot)) != 0 ? suspendedOn_[slot] : kRunnable,
                          timed ? deadlines_[slot] : kNever};
    endWait(slot);
    makeBare(slot);
    free(slot);
    return evicted;
  }

  // Takes the vacant records out of all free slots, and calls `take(record)` for each. The slots
  // are claimed meanwhile, so that no creation uses them.
  template <typename Take>
  void takeAllVacant(Take take) {
    SlotMask claimed = 0;
    for (MaskAndCount before = claim(); before.hasRoom(); before = claim()) {
      claimed |= slotBit(before.lowestFreeSlot());
    }
    forEachSlot(claimed, [&](int slot) {
      Thread* const vacant = takeVacant(slot);
      free(slot);
      if (vacant != nullptr) take(*vacant);
    });
  }

  // Takes the vacant record, if any, out of a slot that nobody else can claim.
  Thread* takeVacant(int slot) {
    if ((word(slot) & kBare) != 0) return nullptr;
    Thread* const vacant = &thread(slot);
    makeBare(slot);
    return vacant;
  }

 private:
  friend struct DebugLayout;

  SlotMask polled() const { return (known_ | (known_ + 1)) & kAllSlots; }

  void makeBare(int slot) {
    occupants_[slot].store(&bare_[slot], std::memory_order_relaxed);
    isBare_[slot].store(true, std::memory_order_relaxed);
    suspendedOn_[slot] = kBare;
  }

  void free(int slot) {
    const std::uint64_t weight = MaskAndCount::weightOf(slot);
    known_ = MaskAndCount(state_.fetch_sub(weight, std::memory_order_release) - weight).mask();
  }

  // Every claimant writes this line.
  alignas(kCacheLinePair) std::atomic<std::uint64_t> state_{MaskAndCount::kClosed};
  // For each free or claimed slot, whether its occupant is its bare mailbox. It changes just before
  // the slot is freed, and comes with the claim, so a handoff need not wait for `occupants_`.
  std::array<std::atomic<bool>, kSlots> isBare_;
  static_assert(sizeof state_ + sizeof isBare_ == kCacheLine);
  std::atomic<std::int64_t> contended_{0};

  // Creators read these lines, and they change only at a handoff or an eviction.
  alignas(kCacheLinePair) std::array<std::atomic<Mailbox*>, kSlots> occupants_;

  // No other core reads from here on.
  // The slots known to be taken: a subset of the MaskAndCount's.
  alignas(kCacheLinePair) SlotMask known_ = 0;
  SlotMask waiting_ = 0;
  SlotMask longWaiting_ = 0;
  SlotMask timed_ = 0;
  // No later than the earliest of the deadlines in timed_.
  Time earliest_ = kNever;
  // The word for which a slot has nothing to run.
  std::array<Word, kSlots> suspendedOn_;
  std::array<Time, kSlots> deadlines_;

  alignas(kCacheLinePair) std::array<Mailbox, kSlots> bare_;
};

}  // namespace weft::detail
