#pragma once

#include <optional>
#include <string>

namespace weft::support {

// The tightest CPU quota of a process's cgroup and of the groups above it, as a number of CPUs.
// Nothing if there is none. `process` is its folder's name in /proc, a pid or "self". /proc and the
// cgroup mounts are looked up under `root`.
std::optional<double> cpuQuotaOf(const std::string& process, const std::string& root = "");

}  // namespace weft::support
