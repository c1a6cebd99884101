// Prints the size and alignment of each type that programs and the library pass to each other.
#include <cstdio>

#include "weft/arbiter/client.h"
#include "weft/c.h"
#include "weft/core_estimator.h"
#include "weft/weft.h"

#define WEFT_SHOW(Type) \
  std::printf("%s: size %zu, alignment %zu\n", #Type, sizeof(Type), alignof(Type))

int main() {
  using namespace weft;
  WEFT_SHOW(Config);
  WEFT_SHOW(ConditionVariable);
  WEFT_SHOW(CoreEstimator);
  WEFT_SHOW(CoreList);
  WEFT_SHOW(CoreLocation);
  WEFT_SHOW(Deadline);
  WEFT_SHOW(Descriptor);
  WEFT_SHOW(EstimatorOptions);
  WEFT_SHOW(IoResult<Descriptor>);
  WEFT_SHOW(LatencyTarget);
  WEFT_SHOW(LoadSample);
  WEFT_SHOW(Mutex);
  WEFT_SHOW(Pool);
  WEFT_SHOW(Runtime);
  WEFT_SHOW(Semaphore);
  WEFT_SHOW(SharedMutex);
  WEFT_SHOW(SpinLock);
  WEFT_SHOW(Stall);
  WEFT_SHOW(Statistics);
  WEFT_SHOW(ThreadId);
  WEFT_SHOW(WaitGroup);
  WEFT_SHOW(arbiter::ClientOptions);
  WEFT_SHOW(arbiter::CoreRequest);
  WEFT_SHOW(arbiter::Grant);
  WEFT_SHOW(arbiter::Load);
  WEFT_SHOW(detail::Closure);
  WEFT_SHOW(detail::WaitQueue);
  WEFT_SHOW(weft_condition);
  WEFT_SHOW(weft_key);
  WEFT_SHOW(weft_mutex);
  WEFT_SHOW(weft_semaphore);
  WEFT_SHOW(weft_shared_mutex);
  WEFT_SHOW(weft_spin_lock);
  WEFT_SHOW(weft_thread);
  WEFT_SHOW(weft_wait_group);
}
