find_package(GTest REQUIRED)
include(GoogleTest)

add_library(weft_test_helpers INTERFACE)
target_include_directories(weft_test_helpers INTERFACE helpers/include)
target_link_libraries(weft_test_helpers INTERFACE weft_support GTest::gtest_main)

# Builds all that the tests with the label unit run.
add_custom_target(weft_unit_tests)

# weft_add_test(NAME SOURCES files... [LIBRARIES targets...] [LABEL label] [TIMEOUT seconds]
#               [FIXTURE name] [LIVENESS filter])
# Builds one GoogleTest program and registers each of its cases with ctest. Those that match the
# GoogleTest filter get the label liveness instead.
function(weft_add_test name)
  cmake_parse_arguments(arg "" "FIXTURE;LABEL;LIVENESS;TIMEOUT" "SOURCES;LIBRARIES" ${ARGN})
  if(NOT arg_LABEL)
    set(arg_LABEL unit)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  add_executable(${name} ${arg_SOURCES})
  if(arg_LABEL STREQUAL unit)
    add_dependencies(weft_unit_tests ${name})
  endif()
  target_link_libraries(${name} PRIVATE weft_test_helpers ${arg_LIBRARIES})
  target_compile_definitions(${name} PRIVATE WEFT_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  # Optimising assertion macros multiplies the build time, above all with a sanitizer. Only the unit
  # tests spend their time in their own code.
  if(WEFT_SANITIZE OR NOT arg_LABEL STREQUAL unit)
    target_compile_options(${name} PRIVATE -O0)
  else()
    target_compile_options(${name} PRIVATE -O1)
  endif()
  if(arg_FIXTURE)
    set(fixture FIXTURES_REQUIRED ${arg_FIXTURE})
  endif()
  if(arg_LIVENESS)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                         TEST_FILTER ${arg_LIVENESS}
                         PROPERTIES LABELS liveness TIMEOUT ${arg_TIMEOUT} ${fixture})
    set(others TEST_FILTER -${arg_LIVENESS})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 ${others}
                       PROPERTIES LABELS ${arg_LABEL} TIMEOUT ${arg_TIMEOUT} ${fixture})
endfunction()

add_subdirectory(arbiter)
add_subdirectory(support)
add_subdirectory(runtime)
add_subdirectory(policies)
add_subdirectory(clients)
add_subdirectory(tls)

if(WEFT_BUILD_TOOLS)
  add_dependencies(weft_unit_tests count_primes)
  add_subdirectory(bench)
  add_subdirectory(cli)
  add_subdirectory(compat)
  add_subdirectory(debugging)
  add_subdirectory(differential)
  add_subdirectory(e2e)
  add_subdirectory(examples)
  if(WEFT_INSTALL)
    add_subdirectory(guest)
    add_subdirectory(install)
  endif()
  add_subdirectory(host)
  add_subdirectory(memcached)
  add_subdirectory(model)
  add_subdirectory(redis)
  add_subdirectory(scripts)
endif()
