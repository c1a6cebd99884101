find_package(nlohmann_json REQUIRED)

# What every experiment needs: statistics, shuffled rounds, tables and a clean stop.
add_library(weft_bench_harness STATIC harness/interruption.cc harness/placement.cc
                                      harness/rounds.cc harness/statistics.cc harness/table.cc)
target_include_directories(weft_bench_harness PUBLIC include)
target_link_libraries(weft_bench_harness PUBLIC weft_support)

add_library(weft_bench_report STATIC harness/report.cc)
target_link_libraries(weft_bench_report PUBLIC weft_bench_harness
                      PRIVATE nlohmann_json::nlohmann_json)

add_library(weft_load STATIC load/arrivals.cc load/checking_client.cc load/load_generator.cc
                             load/loopback.cc load/memcached_protocol.cc)
target_include_directories(weft_load PRIVATE .)
target_link_libraries(weft_load PUBLIC weft_bench_harness)

# The processes that the demo, the experiments and the end-to-end tests start.
add_library(weft_fixtures STATIC fixtures/batch_job.cc fixtures/memcached.cc fixtures/programs.cc
                                 fixtures/scoped_arbiter.cc fixtures/temporary_directory.cc
                                 fixtures/testbed.cc)
target_include_directories(weft_fixtures PRIVATE .)
target_link_libraries(weft_fixtures PUBLIC weft_child_process weft_load
                      PRIVATE weft_arbiter_control)

add_executable(weft-batch-job fixtures/batch_main.cc fixtures/batch_work.cc)
target_include_directories(weft-batch-job PRIVATE . include)
target_link_libraries(weft-batch-job PRIVATE weft_support)

add_executable(weft-bench main.cc)
target_include_directories(weft-bench PRIVATE .)
target_sources(weft-bench PRIVATE colocation/colocation.cc colocation/core_cycle.cc)
target_link_libraries(weft-bench PRIVATE weft_bench_report weft_commands weft_fixtures)
add_dependencies(weft-bench weft_cli)

add_subdirectory(grant)
add_subdirectory(estimator)
add_subdirectory(memcached)
add_subdirectory(peers)
add_subdirectory(primitives)
add_subdirectory(echo)
