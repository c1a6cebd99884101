add_library(weft_policies OBJECT
  src/core_estimator.cc
  src/default_policy.cc
  src/fixed_policy.cc
  src/latency_controller.cc
  src/latency_policy.cc
  src/partitioned_policy.cc
  src/policy_names.cc)
target_link_libraries(weft_policies PRIVATE weft_runtime_headers weft_support)

add_library(weft_policy_conformance STATIC conformance/allocation_count.cc
                                           conformance/conformance.cc)
add_library(Weft::policy_conformance ALIAS weft_policy_conformance)
target_link_libraries(weft_policy_conformance PUBLIC weft)
