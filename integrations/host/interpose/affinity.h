#pragma once

#include <pthread.h>
#include <sched.h>

#include <optional>

namespace weft::host {

// ThreadView::affinity for a thread that the caller creates with these attributes, which may be
// null.
std::optional<cpu_set_t> affinityOfNewThread(const pthread_attr_t* attributes);

}  // namespace weft::host
