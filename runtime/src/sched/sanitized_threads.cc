// A sanitizer keeps state for each kernel thread, which must change whenever the user thread does.
// Here, a thread *enters* the sanitizer's view when it starts or resumes, and *leaves* when it ends
// or suspends itself, each time on its own stack. In between, only the runtime's code runs.
//
// To ThreadSanitizer, each user thread is a new fiber, and a switch orders nothing. So it finds a
// race between two threads even if they take turns on one core.

#include "sched/sanitized_threads.h"

#include <alloca.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/intrusive/list.hpp>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "os/sanitizer_gates.h"
#include "sched/dispatcher.h"
#include "support/error.h"
#include "thread/locals.h"

#if defined(WEFT_ASAN) || defined(WEFT_TSAN)

namespace weft::detail {

Closure sanitized(const Closure& inner) { return inner; }
void showCoreToSanitizer() {}
void noteAllThreadsEnded() {}

}  // namespace weft::detail

#else

WEFT_IF_LINKED void __sanitizer_start_switch_fiber(void** fakeStack, const void* bottom,
                                                   std::size_t size);
WEFT_IF_LINKED void __sanitizer_finish_switch_fiber(void* fakeStack, const void** oldBottom,
                                                    std::size_t* oldSize);
WEFT_IF_LINKED void* __asan_addr_is_in_fake_stack(void* fakeStack, void* address, void** begin,
                                                  void** end);
WEFT_IF_LINKED void __lsan_register_root_region(const void* begin, std::size_t size);
WEFT_IF_LINKED void __lsan_unregister_root_region(const void* begin, std::size_t size);
WEFT_IF_LINKED void* __tsan_get_current_fiber();
WEFT_IF_LINKED void* __tsan_create_fiber(unsigned flags);
WEFT_IF_LINKED void __tsan_destroy_fiber(void* fiber);
WEFT_IF_LINKED void __tsan_switch_to_fiber(void* fiber, unsigned flags);
WEFT_IF_LINKED void __tsan_set_fiber_name(void* fiber, const char* name);
WEFT_IF_LINKED void AnnotateIgnoreWritesBegin(const char* file, int line);
WEFT_IF_LINKED void AnnotateIgnoreWritesEnd(const char* file, int line);
WEFT_IF_LINKED void AnnotateIgnoreSyncBegin(const char* file, int line);
WEFT_IF_LINKED void AnnotateIgnoreSyncEnd(const char* file, int line);
WEFT_IF_LINKED void AnnotateBenignRaceSized(const char* file, int line, const void* begin,
                                            std::size_t size, const char* description);

namespace weft::detail {
namespace {

using support::noteAcquire;
using support::noteRelease;

constexpr unsigned kWithoutOrdering = 1;  // __tsan_switch_to_fiber_no_sync

bool hasAsan() { return &__asan_addr_is_in_fake_stack != nullptr; }
bool hasTsan() { return &__tsan_switch_to_fiber != nullptr; }

// What the sanitizers know of a user thread, or of a core on its own stack. Only the kernel thread
// that runs it changes it.
struct View : boost::intrusive::list_base_hook<> {
  // Null for a core, which is its kernel thread's own fiber.
  void* fiber = nullptr;
  const void* stackBottom = nullptr;
  std::size_t stackSize = 0;
  // Where AddressSanitizer keeps local variables, to catch their use after a return. Null while the
  // thread runs.
  std::atomic<void*> fakeStack = nullptr;
};

// The state of a core's kernel thread, which owns it.
struct CoreView {
  View own;
  void* ownFiber = nullptr;
  // The view that is entered, if any.
  View* current = nullptr;
};
constinit thread_local CoreView* coreView = nullptr;

[[gnu::noinline]] CoreView& thisCore() {
  asm volatile("");  // As in Dispatcher::current().
  return *coreView;
}

// Whether each turn on a core happens before the next, as WEFT_TSAN_ORDER_TURNS asks.
constinit bool ordersTurns = false;

// The end of every thread is a release on this address.
constinit char allThreads = 0;

// A switch of stacks is announced and completed in one go, so no thread needs another's bounds.
void enter(View& view) {
  CoreView& core = thisCore();
  core.current = &view;
  if (hasAsan()) {
    __sanitizer_start_switch_fiber(nullptr, view.stackBottom, view.stackSize);
    __sanitizer_finish_switch_fiber(view.fakeStack.exchange(nullptr), nullptr, nullptr);
  } else if (view.fiber != nullptr) {
    __tsan_switch_to_fiber(view.fiber, kWithoutOrdering);
    if (ordersTurns) noteAcquire(&core);
  }
}

void leave(View& view, bool hasEnded) {
  CoreView& core = thisCore();
  core.current = nullptr;
  if (hasAsan()) {
    void* fakeStack = nullptr;
    __sanitizer_start_switch_fiber(hasEnded ? nullptr : &fakeStack, nullptr, 0);
    __sanitizer_finish_switch_fiber(nullptr, &view.stackBottom, &view.stackSize);
    view.fakeStack = fakeStack;
  } else if (view.fiber != nullptr) {
    if (ordersTurns) noteRelease(&core);
    __tsan_switch_to_fiber(core.ownFiber, kWithoutOrdering);
  }
}

Context::Transfer jumpInView(boost::context::detail::fcontext_t to, void* from) {
  View* const view = thisCore().current;
  if (view != nullptr) leave(*view, false);
  const Context::Transfer transfer = boost::context::detail::jump_fcontext(to, from);
  if (view != nullptr) enter(*view);
  return transfer;
}

// Shows LeakSanitizer the stacks of suspended threads, which it would not search for pointers.
// There is one for the process, and any thread may call it.
class LeakRoots {
 public:
  static LeakRoots& get() {
    static LeakRoots* const roots = new LeakRoots;
    return *roots;
  }

  void add(View& view) {
    __lsan_register_root_region(view.stackBottom, view.stackSize);
    const std::lock_guard lock(mutex_);
    views_.push_back(view);
  }

  void remove(View& view) {
    __lsan_unregister_root_region(view.stackBottom, view.stackSize);
    const std::lock_guard lock(mutex_);
    views_.erase(views_.iterator_to(view));
  }

 private:
  LeakRoots() {
    // This runs before the sanitizer's own check, which was registered earlier.
    std::atexit([] { get().addFakeFrames(); });
    ::pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                     [] { get().mutex_.unlock(); });
  }

  // The real stack has a pointer to each frame on the fake one that is in use.
  void addFakeFrames() {
    const std::lock_guard lock(mutex_);
    for (const View& view : views_) {
      void* const fakeStack = view.fakeStack;
      if (fakeStack == nullptr) continue;
      const auto* words = static_cast<void* const*>(view.stackBottom);
      for (void* word : std::span(words, view.stackSize / sizeof(void*))) {
        void* begin = nullptr;
        void* end = nullptr;
        if (word != nullptr && __asan_addr_is_in_fake_stack(fakeStack, word, &begin, &end)) {
          __lsan_register_root_region(begin, static_cast<char*>(end) - static_cast<char*>(begin));
        }
      }
    }
  }

  KernelMutex mutex_;
  boost::intrusive::list<View> views_;
};

// A user thread's function, and its view. The creator makes it, and the thread destroys it.
struct SanitizedThread {
  View view;
  Entry entry = nullptr;
  alignas(kClosureAlignment) std::byte closure[kClosureBytes];
};

// ThreadSanitizer remembers what the stack's last thread wrote, and would see this one race with
// that. It forgets memory that is mapped anew. Returns the top of the part that it has forgotten.
[[gnu::noinline]] std::byte* renewStack(Stack stack) {
  constexpr std::size_t kRoomForTheCall = 2048;
  const std::size_t page = ::getpagesize();
  const auto* const here = static_cast<std::byte*>(__builtin_frame_address(0));
  const std::size_t size = (here - kRoomForTheCall - stack.bottom) / page * page;
  const void* const mapped =
      ::mmap(stack.bottom, size, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  WEFT_CHECK(mapped != MAP_FAILED, "cannot map a stack anew; raise vm.max_map_count");
  ::madvise(stack.bottom, size, MADV_NOHUGEPAGE);
  return stack.bottom + size;
}

void runSanitized(void* storage) noexcept {
  SanitizedThread* const thread = *static_cast<SanitizedThread**>(storage);
  Thread& self = Dispatcher::current()->running();
  View& view = thread->view;
  view.stackBottom = self.stack.bottom;
  view.stackSize = self.stack.size;
  if (hasAsan()) {
    LeakRoots::get().add(view);
  } else {
    const std::byte* const top = renewStack(self.stack);
    void* const skipped = alloca(static_cast<std::byte*>(__builtin_frame_address(0)) - top);
    asm volatile("" : : "r"(skipped) : "memory");
  }

  enter(view);
  thread->entry(thread->closure);
  // The only thread of a forked child is about to end the process.
  if (self.dispatcher == nullptr) return;
  destroyLocals(self);
  // The record's next thread is not ordered after this one, so it must not get this memory.
  self.locals = std::vector<Local>();
  noteRelease(&self.joiners);
  noteRelease(&allThreads);
  if (hasAsan()) LeakRoots::get().remove(view);
  leave(view, true);

  if (view.fiber != nullptr) __tsan_destroy_fiber(view.fiber);
  delete thread;
}

void moveSanitized(void* storage, void* source) noexcept {
  const Closure& inner = *static_cast<const Closure*>(source);
  auto* const thread = new (std::nothrow) SanitizedThread;
  WEFT_CHECK(thread != nullptr, "out of memory for a thread of a sanitized program");
  thread->entry = inner.entry;
  inner.moveTo(thread->closure, inner.source);
  if (hasTsan()) {
    // All that the creator has done so far happens before the fiber starts.
    thread->view.fiber = __tsan_create_fiber(0);
    __tsan_set_fiber_name(thread->view.fiber, "weft user thread");
  }
  ::new (storage) SanitizedThread*(thread);
}

// The threads of a core share its errno and other thread_local variables, one turn after another.
int excuseThreadLocals(dl_phdr_info* module, std::size_t /*size*/, void* /*unused*/) {
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type == PT_TLS && module->dlpi_tls_data != nullptr) {
      AnnotateBenignRaceSized(__FILE__, __LINE__, module->dlpi_tls_data, segment.p_memsz,
                              "thread-local storage of a Weft core");
    }
  }
  return 0;
}

void hideCore(void* view) {
  auto* const core = static_cast<CoreView*>(view);
  if (hasAsan()) LeakRoots::get().remove(core->own);
  delete core;
  coreView = nullptr;
  if (hasTsan()) {
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    // Other keys' destructors may free what user threads have left in this kernel thread.
    noteAllThreadsEnded();
  }
}

// Unlike a thread_local's destructor, a key's does not run when a user thread calls exit().
constinit pthread_key_t coreKey{};

// The priority puts it before the constructors of a program that links the static library.
[[gnu::constructor(101)]] void openGates() {
  if (!hasAsan() && !hasTsan()) return;
  WEFT_CHECK(::pthread_key_create(&coreKey, hideCore) == 0, "out of pthread keys");
  const char* const setting = ::secure_getenv("WEFT_TSAN_ORDER_TURNS");
  ordersTurns = setting != nullptr && std::string_view(setting) == "1";
  sanitizerGates = {.jump = jumpInView,
                    .firstRareClass = 0,
                    .lastRareRecord = ~std::uintptr_t{0},
                    .mostOrdinarySignals = 0};
}

}  // namespace

Closure sanitized(const Closure& inner) {
  if (!sanitizerGates.isProgramSanitized()) return inner;
  return {const_cast<Closure*>(&inner), moveSanitized, runSanitized};
}

void showCoreToSanitizer() {
  if (!sanitizerGates.isProgramSanitized() || coreView != nullptr) return;
  coreView = new CoreView;
  ::pthread_setspecific(coreKey, coreView);
  if (hasAsan()) {
    // Leaving is the way to learn the bounds of the stack.
    leave(coreView->own, false);
    enter(coreView->own);
    LeakRoots::get().add(coreView->own);
    return;
  }
  coreView->ownFiber = __tsan_get_current_fiber();
  ::dl_iterate_phdr(excuseThreadLocals, nullptr);
  // The core's own work is synchronised by atomics that the sanitizer cannot see. It also touches
  // every thread, and so would order them all. The first call covers reads too.
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

void noteAllThreadsEnded() { noteAcquire(&allThreads); }

}  // namespace weft::detail

#endif
