#include "sched/retire.h"

#include "sched/exclusive_cores.h"
#include "sched/run_ref.h"
#include "thread/locals.h"

namespace weft::detail {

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
  if (classOf(word) >= kFirstExclusiveClass && self.dispatcher != nullptr) [[unlikely]] {
    RunPart<ExclusiveCores>::get().release(classOf(word));
  }
  const Word vacant = vacantWord(word);
  if ((self.word.exchange(vacant, std::memory_order_acq_rel) & kJoined) != 0) {
    self.joiners.lock();
    self.joiners.unlockAndWake(self.joiners.size());
  }
  return vacant;
}

}  // namespace weft::detail
