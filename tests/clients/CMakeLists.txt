add_library(weft_clients_test_runtime INTERFACE)
target_include_directories(weft_clients_test_runtime INTERFACE ..)
target_link_libraries(weft_clients_test_runtime INTERFACE weft_test_runtime weft_clients)

weft_add_test(blocking_calls_test SOURCES blocking_calls_test.cc LIBRARIES weft_clients_test_runtime)

if(WEFT_BUILD_TOOLS)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(WEFT_REAL_CLIENTS QUIET IMPORTED_TARGET hiredis libcurl libpq)
  if(WEFT_REAL_CLIENTS_FOUND)
    weft_add_test(real_clients_test SOURCES real_clients_test.cc LABEL system
                  LIBRARIES weft_clients_test_runtime weft_fixtures PkgConfig::WEFT_REAL_CLIENTS)
    # The flags of hiredis change what the C library's headers declare.
    set_target_properties(real_clients_test PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  else()
    message(STATUS "hiredis, libcurl or libpq is not installed, so their tests are left out")
  endif()
endif()
