#pragma once

#include <pthread.h>
#include <sched.h>

#include <optional>

namespace weft::host {

// ThreadView::affinity for a thread that the caller creates with these attributes, which may be
// null.
std::optional<cpu_set_t> affinityOfNewThread(const pthread_attr_t* attributes);

// Call these after the system calls that read and set the CPUs of the thread `id`. The first adds
// those that the arbiter may have taken. The second takes the call's result, and returns the one to
// report, with errno to match.
void widenAffinity(pid_t id, std::size_t size, cpu_set_t* set);
int afterSettingAffinity(pid_t id, std::size_t size, const cpu_set_t* set, long result);

}  // namespace weft::host
