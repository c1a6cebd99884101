# memcached's own test suite. Status 77 stands for a missing tool or privilege.
add_test(NAME MemcachedSuite.Builds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-suite
                                            ${PROJECT_BINARY_DIR}/memcached-suite)
add_test(NAME MemcachedSuite.PassesOnTheRuntime COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-suite
                                                        ${PROJECT_BINARY_DIR})
set_tests_properties(MemcachedSuite.Builds PROPERTIES FIXTURES_SETUP memcached_suite)
set_tests_properties(MemcachedSuite.PassesOnTheRuntime PROPERTIES FIXTURES_REQUIRED memcached_suite)
set_tests_properties(MemcachedSuite.Builds MemcachedSuite.PassesOnTheRuntime
                     PROPERTIES LABELS system SKIP_RETURN_CODE 77 TIMEOUT 600)

# Debian's memcached.service with the drop-in. It takes over the machine, so it runs in the guest.
add_executable(memcached_service_test ../guest/machine.cc ../guest/memcached_service_test.cc)
target_compile_options(memcached_service_test PRIVATE -O1)
target_link_libraries(memcached_service_test PRIVATE weft_arbiter_rig)
# run-guest installs both.
add_dependencies(machine_test memcached_service_test)
add_test(NAME Guest.MemcachedService COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../guest/run-guest
                                             ${PROJECT_BINARY_DIR} 6.1 v2 memcached_service_test)
set_tests_properties(Guest.MemcachedService PROPERTIES FIXTURES_REQUIRED guest_image LABELS guest
                                                       SKIP_RETURN_CODE 77 TIMEOUT 900)
