// Released programs allocate these types with their released alignment, and abidiff does not
// compare alignments. The library must therefore never come to expect a larger one.

#include <cstddef>

#include "weft/arbiter/client.h"
#include "weft/c.h"
#include "weft/core_estimator.h"
#include "weft/weft.h"

namespace weft {

template <std::size_t Alignment, typename... Types>
constexpr bool kAlignedTo = ((alignof(Types) == Alignment) && ...);

static_assert(kAlignedTo<1, SpinLock>);
static_assert(kAlignedTo<4, CoreLocation, Pool, arbiter::Grant>);
static_assert(
    kAlignedTo<8, Config, ConditionVariable, CoreEstimator, CoreList, Deadline, Descriptor,
               EstimatorOptions, IoResult<Descriptor>, LatencyTarget, LoadSample, Mutex, Runtime,
               Semaphore, SharedMutex, Stall, Statistics, ThreadId, WaitGroup>);
static_assert(kAlignedTo<8, arbiter::ClientOptions, arbiter::CoreRequest, arbiter::Load,
                         detail::Closure, detail::WaitQueue>);
static_assert(kAlignedTo<8, weft_condition, weft_key, weft_mutex, weft_semaphore, weft_shared_mutex,
                         weft_spin_lock, weft_thread, weft_wait_group>);

}  // namespace weft
