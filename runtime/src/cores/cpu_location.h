#pragma once

#include <string>

#include "weft/core_policy.h"

namespace weft::detail {

// Where `cpu` is, according to the sysfs under `root`.
CoreLocation locateCpu(int cpu, const std::string& root = "");

}  // namespace weft::detail
