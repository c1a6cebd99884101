#pragma once

#include <pthread.h>
#include <sched.h>

#include <optional>

namespace weft::host {

// ThreadView::affinity for a thread that the caller creates with these attributes, which may be
// null.
std::optional<cpu_set_t> affinityOfNewThread(const pthread_attr_t* attributes);

// Adds the CPUs that the arbiter may have taken to the kernel's answer for the thread `id`.
void widenAffinity(pid_t id, std::size_t size, cpu_set_t* set);

}  // namespace weft::host
