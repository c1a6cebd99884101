find_package(GTest REQUIRED)
include(GoogleTest)

add_library(weft_test_helpers INTERFACE)
target_include_directories(weft_test_helpers INTERFACE helpers/include)
target_link_libraries(weft_test_helpers INTERFACE weft_support GTest::gtest_main)

# weft_add_test(NAME SOURCES files... [LIBRARIES targets...] [LABEL label] [TIMEOUT seconds])
# Builds one GoogleTest program and registers each of its cases with ctest.
function(weft_add_test name)
  cmake_parse_arguments(arg "" "LABEL;TIMEOUT" "SOURCES;LIBRARIES" ${ARGN})
  if(NOT arg_LABEL)
    set(arg_LABEL unit)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE weft_test_helpers ${arg_LIBRARIES})
  target_compile_definitions(${name} PRIVATE WEFT_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  # Optimising assertion macros doubles the build time and finds nothing.
  target_compile_options(${name} PRIVATE -O1)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${arg_LABEL} TIMEOUT ${arg_TIMEOUT})
endfunction()

add_subdirectory(arbiter)
add_subdirectory(support)
add_subdirectory(runtime)
add_subdirectory(policies)

if(WEFT_BUILD_TOOLS)
  add_subdirectory(bench)
  add_subdirectory(cli)
  add_subdirectory(e2e)
  add_subdirectory(install)
  add_subdirectory(host)
  add_subdirectory(model)
endif()
