add_library(weft_policies OBJECT src/core_estimator.cc src/default_policy.cc)
target_link_libraries(weft_policies PRIVATE weft_runtime_headers)
