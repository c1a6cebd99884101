weft_add_test(policies_test SOURCES core_estimator_test.cc LIBRARIES weft)
target_include_directories(policies_test PRIVATE ${PROJECT_SOURCE_DIR}/policies/src)
