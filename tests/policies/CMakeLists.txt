weft_add_test(policies_test SOURCES core_estimator_test.cc LIBRARIES weft)
