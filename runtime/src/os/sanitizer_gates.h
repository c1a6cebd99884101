#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstdint>

#include "os/machine.h"
#include "support/sanitizer_edges.h"
#include "weft/thread.h"

namespace weft::detail {

// How the fast paths reach the code that informs a program's sanitizer, without an instruction to
// test for one. Each has a comparison with a constant anyway, which leads to a rare case. It takes
// that constant from here, and in a sanitized program the value makes every case the rare one.
//
// There is one for the process. sched/sanitized_threads.cc sets it before main().
struct alignas(kCacheLine) SanitizerGates {
  using Jump = decltype(&boost::context::detail::jump_fcontext);

  // What switches between a core's user threads.
  Jump jump = boost::context::detail::jump_fcontext;
  // create() takes the classes from this one up as rare.
  unsigned firstRareClass = kPolicyClasses;
  // signal() takes records at this address and below as rare. Normally that is only null.
  std::uintptr_t lastRareRecord = 0;
  // block() takes a count of signals above this, in its place in the word, as rare.
  std::uint64_t mostOrdinarySignals = 0x7f80;

  bool isProgramSanitized() const { return firstRareClass == 0; }
};
inline constinit SanitizerGates sanitizerGates;

}  // namespace weft::detail
