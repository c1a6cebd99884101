weft_add_test(bench_test
              SOURCES batched_clients_test.cc comparison_test.cc harness_test.cc http_test.cc
                      load_generator_test.cc output_test.cc
              LIBRARIES weft_bench_output weft_job_comparison weft_load)
target_include_directories(bench_test PRIVATE ${PROJECT_SOURCE_DIR}/testbed)

if(TARGET weft-peer-cpp)
  target_sources(bench_test PRIVATE peers_test.cc)
  target_link_libraries(bench_test PRIVATE weft_child_process)
  add_dependencies(bench_test weft-peer-cpp)
endif()

weft_add_test(estimator_simulation_test SOURCES estimator_simulation_test.cc
              LIBRARIES weft_estimator_bench)

weft_add_test(echo_example_test SOURCES echo_example_test.cc
              LIBRARIES weft_echo_clients weft_fixtures LABEL liveness)
add_dependencies(echo_example_test echo_server)

find_package(nlohmann_json REQUIRED)
weft_add_test(experiments_test SOURCES experiments_test.cc
              LIBRARIES weft_bench_harness weft_fixtures nlohmann_json::nlohmann_json
              LABEL system TIMEOUT 600)
add_dependencies(experiments_test weft-bench)
