# memcached's own test suite. Status 77 stands for a missing tool or privilege.
add_test(NAME MemcachedSuite.Builds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-suite
                                            ${PROJECT_BINARY_DIR}/memcached-suite)
add_test(NAME MemcachedSuite.PassesOnTheRuntime COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-suite
                                                        ${PROJECT_BINARY_DIR})
set_tests_properties(MemcachedSuite.Builds PROPERTIES FIXTURES_SETUP memcached_suite)
set_tests_properties(MemcachedSuite.PassesOnTheRuntime PROPERTIES FIXTURES_REQUIRED memcached_suite)
set_tests_properties(MemcachedSuite.Builds MemcachedSuite.PassesOnTheRuntime
                     PROPERTIES LABELS system SKIP_RETURN_CODE 77 TIMEOUT 600)
