#include "host/interpose/wrapping.h"

#include <cerrno>

namespace weft::host {

// Returns where weftRedirect has to jump.
extern "C" [[gnu::used]] void* weftPrepareCall(const Redirect& redirect, const long* arguments) {
  const int error = errno;
  redirect.before(arguments);
  errno = error;
  return redirect.original.get();
}

}  // namespace weft::host

// The common part of every WEFT_REDIRECT. It gets the Redirect in a register that no call uses, and
// keeps the registers of the integer arguments. No redirected function has others.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .p2align 4
  .globl weftRedirect
  .hidden weftRedirect
  .type weftRedirect, %function
weftRedirect:
  .cfi_startproc
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  mov %r11, %rdi
  mov %rsp, %rsi
  call weftPrepareCall
  mov %rax, %r11
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .size weftRedirect, . - weftRedirect
  .popsection
)");
#else
asm(R"(
  .pushsection .text
  .p2align 4
  .globl weftRedirect
  .hidden weftRedirect
  .type weftRedirect, %function
weftRedirect:
  .cfi_startproc
  stp x29, x30, [sp, -80]!
  .cfi_def_cfa_offset 80
  .cfi_offset x29, -80
  .cfi_offset x30, -72
  mov x29, sp
  stp x0, x1, [sp, 16]
  stp x2, x3, [sp, 32]
  stp x4, x5, [sp, 48]
  stp x6, x7, [sp, 64]
  mov x0, x16
  add x1, sp, 16
  bl weftPrepareCall
  mov x16, x0
  ldp x0, x1, [sp, 16]
  ldp x2, x3, [sp, 32]
  ldp x4, x5, [sp, 48]
  ldp x6, x7, [sp, 64]
  ldp x29, x30, [sp], 80
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  br x16
  .cfi_endproc
  .size weftRedirect, . - weftRedirect
  .popsection
)");
#endif
