#include "thread_record.h"

#include <cstdio>
#include <mutex>
#include <new>

#include "core_manager.h"

namespace weft::detail {
namespace {

struct FreeRecords {
  KernelMutex mutex;
  Thread* head = nullptr;
};

constinit FreeRecords freeRecords;

// A destructor may use other locals, and so add new ones.
void destroyLocals(Thread& self) {
  while (!self.locals.empty()) {
    const Local local = self.locals.back();
    self.locals.pop_back();
    if (local.value != nullptr && local.destroy != nullptr) local.destroy(local.value);
  }
}

}  // namespace

Thread& takeRecord() {
  Thread* thread = nullptr;
  {
    const std::lock_guard lock(freeRecords.mutex);
    thread = freeRecords.head;
    if (thread != nullptr) freeRecords.head = thread->next;
  }
  if (thread == nullptr) {
    thread = new Thread;
    thread->epoch = processEpoch.load(std::memory_order_relaxed);
  }
  return *thread;
}

void returnRecord(Thread& thread) noexcept {
  if (thread.epoch != processEpoch.load(std::memory_order_relaxed)) return;
  thread.stack = {};
  thread.core = nullptr;
  thread.threadPointer = nullptr;
  const std::lock_guard lock(freeRecords.mutex);
  thread.next = freeRecords.head;
  freeRecords.head = &thread;
}

void forgetRecordsAfterFork() noexcept {
  processEpoch.fetch_add(1, std::memory_order_relaxed);
  // Another thread of the parent may have been changing the list.
  new (&freeRecords) FreeRecords;
}

Word retire(Thread& self) noexcept {
  if (!self.locals.empty()) [[unlikely]] {
    destroyLocals(self);
  }
  self.seenSignals = 0;
  if (self.name[0].load(std::memory_order_relaxed) != 0) {
    self.name[0].store(0, std::memory_order_relaxed);
  }

  // Only this thread changes the generation, so any value of the word gives the same result.
  const Word word = self.word.load(std::memory_order_relaxed);
  if (classOf(word) >= kFirstSeat && self.core != nullptr) [[unlikely]] {
    self.core->scheduler().manager().leaveSeat(classOf(word));
  }
  const Word vacant = vacantWord(word);
  if ((self.word.exchange(vacant, std::memory_order_acq_rel) & kJoined) != 0) {
    self.joiners.lock();
    self.joiners.unlockAndWake(self.joiners.size());
  }
  return vacant;
}

std::array<char, 160> describeThread(const Thread& thread) noexcept {
  std::array<char, 160> text{};
  std::size_t length = 0;
  for (const auto& stored : thread.name) {
    const auto byte = static_cast<unsigned char>(stored.load(std::memory_order_relaxed));
    if (byte == 0) break;
    const bool plain = byte >= ' ' && byte <= '~' && byte != '\\';
    length += std::snprintf(&text[length], text.size() - length, plain ? "%c" : "\\x%02x", byte);
  }
  if (length == 0) {
    std::snprintf(text.data(), text.size(), "unnamed-%p", static_cast<const void*>(&thread));
  }
  return text;
}

}  // namespace weft::detail
