weft_add_test(policies_test
  SOURCES conformance_test.cc core_estimator_test.cc stock_policies_test.cc
  LIBRARIES weft weft_policy_conformance)
target_include_directories(policies_test PRIVATE ${PROJECT_SOURCE_DIR})
