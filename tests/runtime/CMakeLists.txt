add_library(weft_test_runtime STATIC test_runtime.cc)
target_compile_options(weft_test_runtime PRIVATE -O1)
target_link_libraries(weft_test_runtime PUBLIC weft weft_runtime_internals weft_test_helpers)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(weft_test_runtime PUBLIC WEFT_EMULATED)
endif()

# In these, threads often change kernel threads within a call, which link-time optimisation can break.
set(sources c_api_cases.c c_api_test.cc io_stress_test.cc io_test.cc isolation_test.cc locks_test.cc
            stalls_test.cc stress_test.cc threads_test.cc)
if(NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  list(APPEND sources asio_test.cc cancellation_test.cc capacity_test.cc classes_test.cc
                      conditions_test.cc io_completion_test.cc lifecycle_test.cc spin_advisor_test.cc
                      statistics_test.cc tasks_test.cc trace_test.cc)
endif()
weft_add_test(runtime_test SOURCES ${sources}
  LIBRARIES weft_test_runtime weft_hosting LIVENESS *Stress.*:Crowds.*)

# With link-time optimisation, each further program would compile the whole runtime again.
if(CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  return()
endif()

weft_add_test(network_test SOURCES c_api_cases.c network_test.cc
  LIBRARIES weft_test_runtime ${CMAKE_DL_LIBS})

if(NOT CMAKE_CROSSCOMPILING_EMULATOR)
  weft_add_test(busy_polling_test LABEL system SOURCES busy_polling_test.cc
    LIBRARIES weft_test_runtime weft_child_process)
endif()

weft_add_test(liveness_test LABEL liveness
  SOURCES creation_test.cc delays_test.cc progress_test.cc scale_test.cc
  LIBRARIES weft_test_runtime)
