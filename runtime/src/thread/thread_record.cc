#include "thread/thread_record.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <mutex>
#include <new>
#include <string_view>

#include "cores/core_manager.h"
#include "diag/debug_layout.h"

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
    announceRecord(*thread);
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

ThreadName nameOf(const Thread& thread) noexcept {
  ThreadName name{};
  for (std::size_t index = 0; index < name.size(); ++index) {
    name[index] = thread.name[index].load(std::memory_order_relaxed);
    if (name[index] == 0) break;
  }
  return name;
}

// The Tracer calls this for every run, so the common cases do without snprintf().
std::array<char, 160> describeThread(const ThreadName& name, std::uint32_t serial) noexcept {
  std::array<char, 160> text{};
  char* end = text.data();
  for (const char byte : std::string_view(name.data())) {
    if (byte >= ' ' && byte <= '~' && byte != '\\') {
      *end++ = byte;
    } else {
      end += std::snprintf(end, sizeof "\\x00", "\\x%02x", static_cast<unsigned char>(byte));
    }
  }
  if (end == text.data()) {
    std::to_chars(std::ranges::copy(std::string_view("unnamed-"), end).out, &text.back(), serial);
  }
  return text;
}

}  // namespace weft::detail
