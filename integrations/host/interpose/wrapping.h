// What the files of this folder share. Each of them defines C library functions that a hosted
// server reaches through this library first.
#pragma once

#include "host/worker/held_writes.h"
#include "host/worker/worker.h"
#include "originals/originals.h"

namespace weft::host {

using originals::lookUpOriginals;
using originals::Original;

// Makes sure that the caller is on its own kernel thread. A call that concerns processes or signals
// may copy or end this process, so the writes that other workers hold are sent too.
inline void returnToKernelThread(Departure cause) {
  if (cause == Departure::kProcess || cause == Departure::kSignal) sendAllWrites();
  if (Worker* worker = Worker::onCore()) worker->returnToKernelThread(cause);
}

// A function that is wrapped without its declaration; see WEFT_REDIRECT.
struct Redirect {
  // It gets the first six integer arguments of the call.
  using Before = void (*)(const long* arguments);

  Original& original;
  const Before before;
};

template <Departure kCause>
void leaveCore(const long* /*arguments*/) {
  returnToKernelThread(kCause);
}

}  // namespace weft::host

#if defined(__x86_64__)
#define WEFT_JUMP_WITH(record) "endbr64; lea " record "(%rip), %r11; jmp weftRedirect"
#else
#define WEFT_JUMP_WITH(record) \
  "hint 34; adrp x16, " record "; add x16, x16, :lo12:" record "; b weftRedirect"
#endif

// Defines `name` to call `before`, and then to jump to the C library's function with the registers
// and the stack as the caller left them. Unlike a wrapper in C++, that works for a function with
// variable arguments, and for one that returns twice, such as vfork().
#define WEFT_REDIRECT(name, before)                                                                \
  WEFT_ORIGINAL_SECTION static constinit weft::host::Original original_##name{#name};              \
  [[gnu::used]] static constinit weft::host::Redirect redirect_##name asm("weft_redirect_" #name){ \
      original_##name, before};                                                                    \
  asm(".pushsection .text; .p2align 4; .globl " #name "; .type " #name ", %function; " #name       \
      ": " WEFT_JUMP_WITH("weft_redirect_" #name) "; .size " #name ", . - " #name                  \
                                                  "; .popsection");

// Defines `name` as a call of the C library's function on the caller's own kernel thread. `cause`
// names a Departure.
#define WEFT_ON_KERNEL_THREAD(name, cause) \
  WEFT_REDIRECT(name, weft::host::leaveCore<weft::host::Departure::cause>)
