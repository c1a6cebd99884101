# The test suites of Redis and Valkey, and the servers that Debian 12 does not have. Status 77 stands
# for a missing tool or privilege.
function(weft_add_redis_step name script)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS system SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

set(servers ${PROJECT_BINARY_DIR}/servers)
weft_add_redis_step(Valkey.Fetch fetch-server ${servers}/valkey valkey-server=9.1.0)
weft_add_redis_step(Redis8.Fetch fetch-server ${servers}/redis8 redis-server=8.8.0)
# The C libraries of RHEL 8 and RHEL 7, and an allocator that runs on both, for e2e/images_test.cc.
weft_add_redis_step(OldGlibc.Fetch2.28 fetch-server ${servers}/glibc-2.28 sysroot_linux-64=2.28)
weft_add_redis_step(OldGlibc.Fetch2.17 fetch-server ${servers}/glibc-2.17 sysroot_linux-64=2.17
                    jemalloc=5)
set_tests_properties(Valkey.Fetch Redis8.Fetch OldGlibc.Fetch2.28 OldGlibc.Fetch2.17
                     PROPERTIES FIXTURES_SETUP newer_servers)

# Valkey's suite is that of the newest stable Debian. The one in unstable changes without notice.
set(suites ${PROJECT_BINARY_DIR}/redis-suites)
weft_add_redis_step(RedisSuite.Fetch fetch-suite ${suites}/redis redis bookworm)
weft_add_redis_step(ValkeySuite.Fetch fetch-suite ${suites}/valkey valkey trixie)
set_tests_properties(RedisSuite.Fetch PROPERTIES FIXTURES_SETUP redis_suite)
set_tests_properties(ValkeySuite.Fetch PROPERTIES FIXTURES_SETUP valkey_suite)

weft_add_redis_step(RedisSuite.PassesHosted run-suite ${PROJECT_BINARY_DIR} redis)
weft_add_redis_step(ValkeySuite.PassesHosted run-suite ${PROJECT_BINARY_DIR} valkey)
set_tests_properties(RedisSuite.PassesHosted PROPERTIES FIXTURES_REQUIRED redis_suite)
set_tests_properties(ValkeySuite.PassesHosted PROPERTIES FIXTURES_REQUIRED
                                                         "valkey_suite;newer_servers")
