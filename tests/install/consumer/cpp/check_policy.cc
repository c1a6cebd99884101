#include <weft/policy_conformance.h>

#include <cstdio>

#include "../../../../examples/whole_cores_policy.h"

int main() {
  const auto violations = weft::checkPolicy([] { return std::make_shared<WholeCoresPolicy>(4); });
  for (const auto& violation : violations) std::puts(violation.c_str());
  return violations.empty() ? 0 : 1;
}
