#pragma once

#include <csignal>
#include <initializer_list>
#include <memory>
#include <span>
#include <stop_token>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/io.h"

namespace weft {

// Catches POSIX signals for as long as it exists, so that a thread can wait for them. It works
// whichever kernel thread receives a signal, and also if every thread blocks it. It needs a runtime
// only for waiting. Any number of threads may wait at once, and each signal goes to one of them.
//
// A forked child, and any program that it starts, is not affected: there the signals are not
// caught.
class SignalSet {
 public:
  // Replaces the signals' actions. Throws std::invalid_argument for a signal that cannot be caught
  // or that reports a fault, such as SIGSEGV; std::logic_error if another SignalSet has one of
  // them; and std::system_error if the process is out of descriptors.
  WEFT_API explicit SignalSet(std::span<const int> signals);
  SignalSet(std::initializer_list<int> signals) : SignalSet(std::span(signals)) {}
  SignalSet(const SignalSet&) = delete;
  SignalSet& operator=(const SignalSet&) = delete;

  // Restores the earlier actions. No thread may be waiting.
  WEFT_API ~SignalSet();

  // The number of a signal that has arrived, before this call or during it. Repeats of a signal
  // that has not been returned yet may count as one. It ends, and throws, as a Descriptor's calls
  // do.
  WEFT_API IoResult<int> wait(Deadline deadline = {}, const std::stop_token& stop = {});

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weft
