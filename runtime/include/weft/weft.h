// All that an application needs. Each header below is the reference for its part.
#pragma once

#include "weft/blocking_call.h"
#include "weft/channel.h"
#include "weft/condition_variable.h"
#include "weft/config.h"
#include "weft/core_policy.h"
#include "weft/deadline.h"
#include "weft/future.h"
#include "weft/mutex.h"
#include "weft/runtime.h"
#include "weft/semaphore.h"
#include "weft/shared_mutex.h"
#include "weft/spin_lock.h"
#include "weft/statistics.h"
#include "weft/thread.h"
#include "weft/thread_local.h"
#include "weft/wait_group.h"
