cmake_minimum_required(VERSION 3.25)
project(Weft VERSION 0.1.0 LANGUAGES C CXX)

option(WEFT_BUILD_TOOLS "Build the arbiter, the weft command and the benchmarks"
       ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/settings.cmake)

add_subdirectory(support)
add_subdirectory(arbiter)
add_subdirectory(runtime)
add_subdirectory(policies)
include(cmake/install_library.cmake)

if(WEFT_BUILD_TOOLS)
  add_subdirectory(integrations/host)
  add_subdirectory(integrations/memcached)
  add_subdirectory(cli)
  add_subdirectory(bench)
  add_subdirectory(packaging)
  add_subdirectory(examples)
endif()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
