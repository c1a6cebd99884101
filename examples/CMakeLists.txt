add_executable(dedicated_cores dedicated_cores.cc)
target_link_libraries(dedicated_cores PRIVATE weft_arbiter_client)

add_executable(count_primes count_primes.cc)
target_link_libraries(count_primes PRIVATE Weft::weft)
if(WEFT_BUILD_TESTS)
  enable_testing()
  add_test(NAME Examples.CountPrimes COMMAND count_primes --whole_cores)
  set_tests_properties(Examples.CountPrimes PROPERTIES LABELS unit ENVIRONMENT WEFT_SOCKET=none
                       PASS_REGULAR_EXPRESSION "^148933 primes")
endif()

add_executable(echo_server echo_server.cc)
target_link_libraries(echo_server PRIVATE Weft::weft)

add_subdirectory(gateway)
add_subdirectory(replicated_store)
