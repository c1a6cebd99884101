// Set operations on CPU lists.
#pragma once

#include <algorithm>
#include <iterator>

#include "support/cpu_list.h"

namespace weft::arbiter {

using support::CpuList;

inline CpuList common(const CpuList& a, const CpuList& b) {
  CpuList result;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

inline CpuList together(const CpuList& a, const CpuList& b) {
  CpuList result;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

inline CpuList without(const CpuList& a, const CpuList& b) {
  CpuList result;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

inline bool contains(const CpuList& cpus, int cpu) {
  return std::binary_search(cpus.begin(), cpus.end(), cpu);
}

// The CPUs of `allowed` that are unmanaged. If there are none, it is all of the unmanaged ones.
inline CpuList confine(const CpuList& allowed, const CpuList& unmanaged) {
  const CpuList both = common(allowed, unmanaged);
  return both.empty() ? unmanaged : both;
}

}  // namespace weft::arbiter
