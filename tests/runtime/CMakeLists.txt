weft_add_test(runtime_test
  SOURCES c_api_cases.c c_api_test.cc capacity_test.cc classes_test.cc
          conditions_test.cc io_completion_test.cc io_stress_test.cc io_test.cc isolation_test.cc
          lifecycle_test.cc locks_test.cc spin_advisor_test.cc stalls_test.cc statistics_test.cc
          stress_test.cc test_runtime.cc threads_test.cc trace_test.cc
  LIBRARIES weft weft_hosting weft_runtime_internals)
target_sources(runtime_test PRIVATE asio_test.cc cancellation_test.cc tasks_test.cc)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(runtime_test PRIVATE WEFT_EMULATED)
endif()

weft_add_test(network_test SOURCES c_api_cases.c network_test.cc test_runtime.cc
  LIBRARIES weft weft_runtime_internals ${CMAKE_DL_LIBS})
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(network_test PRIVATE WEFT_EMULATED)
endif()

if(NOT CMAKE_CROSSCOMPILING_EMULATOR)
  weft_add_test(busy_polling_test LABEL system SOURCES busy_polling_test.cc test_runtime.cc
    LIBRARIES weft weft_runtime_internals weft_child_process)
endif()

weft_add_test(liveness_test LABEL liveness
  SOURCES creation_test.cc delays_test.cc progress_test.cc scale_test.cc test_runtime.cc
  LIBRARIES weft weft_runtime_internals)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(liveness_test PRIVATE WEFT_EMULATED)
endif()
