# Linked ahead of the C library, the host library interposes just as it does when preloaded.
weft_add_test(host_test SOURCES host_test.cc recall_test.cc refusal_test.cc LIBRARIES weft_host)

weft_add_test(memcached_locks_test SOURCES memcached_locks_test.cc LIBRARIES weft_host)
# In a folder of its own, where nothing takes it for the server.
set_target_properties(memcached_locks_test PROPERTIES OUTPUT_NAME memcached
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(test host_test memcached_locks_test)
  gtest_discover_tests(${test} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX OnACore/
                       PROPERTIES LABELS unit TIMEOUT 120 ENVIRONMENT WEFT_MIN_CORES=1)
endforeach()

weft_add_test(outbox_test SOURCES outbox_test.cc LIBRARIES weft_host_writes)

weft_add_test(second_core_test SOURCES second_core_test.cc LIBRARIES weft_host LABEL system)

weft_add_test(hosted_polling_test SOURCES hosted_polling_test.cc LABEL system
              LIBRARIES weft_host weft_child_process)

weft_add_test(priority_loan_test SOURCES priority_loan_test.cc LIBRARIES weft_host LABEL system)

weft_add_test(memcached_command_line_test SOURCES memcached_command_line_test.cc
              LIBRARIES weft_host_profiles)

weft_add_test(hostable_test SOURCES hostable_test.cc LIBRARIES weft_fixtures weft_host_profiles)
target_include_directories(hostable_test PRIVATE ..)

weft_add_test(secure_mode_test SOURCES secure_mode_test.cc LIBRARIES weft_fixtures weft_hostable
              LABEL system)
