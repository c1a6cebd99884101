#include "thread/thread_record.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <mutex>
#include <new>
#include <string_view>

namespace weft::detail {
namespace {

// The records that hold no thread and no stack, linked through Thread::next.
struct FreeRecords {
  KernelMutex mutex;
  Thread* head = nullptr;
};

constinit FreeRecords freeRecords;

constinit std::atomic<std::uint32_t> lastSerial{0};

// Gives a new record its serial number, and adds it to the list that a debugger walks.
void announce(Thread& thread) {
  thread.serial = lastSerial.fetch_add(1, std::memory_order_relaxed) + 1;
  thread.olderRecord = newestRecord.load(std::memory_order_relaxed);
  while (
      !newestRecord.compare_exchange_weak(thread.olderRecord, &thread, std::memory_order_release)) {
  }
}

}  // namespace

Thread& takeRecord() {
  // Another thread of the parent may have been changing the list.
  atForkInChild(ForkStep::kThreadRecords, [] { new (&freeRecords) FreeRecords; });
  Thread* thread = nullptr;
  {
    const std::lock_guard lock(freeRecords.mutex);
    thread = freeRecords.head;
    if (thread != nullptr) freeRecords.head = thread->next;
  }
  if (thread == nullptr) {
    thread = new Thread;
    thread->epoch = processEpoch.load(std::memory_order_relaxed);
    announce(*thread);
  }
  return *thread;
}

void returnRecord(Thread& thread) noexcept {
  if (thread.epoch != processEpoch.load(std::memory_order_relaxed)) return;
  thread.stack = {};
  thread.dispatcher = nullptr;
  thread.threadPointer = nullptr;
  const std::lock_guard lock(freeRecords.mutex);
  thread.next = freeRecords.head;
  freeRecords.head = &thread;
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
