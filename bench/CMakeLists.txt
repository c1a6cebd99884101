find_package(nlohmann_json REQUIRED)

# What every experiment needs: statistics, shuffled rounds, tables and a clean stop.
add_library(weft_bench_harness STATIC
  harness/cpu_split.cc harness/cpu_time.cc harness/interruption.cc harness/needs.cc
  harness/placement.cc harness/progress.cc harness/rounds.cc harness/statistics.cc harness/table.cc)
target_include_directories(weft_bench_harness PUBLIC include)
target_link_libraries(weft_bench_harness PUBLIC weft_child_process)

# Results as text, JSON, plots and a page.
add_library(weft_bench_output STATIC output/drawing.cc output/json.cc output/machine.cc
                                     output/page.cc output/result_folder.cc output/text.cc)
target_include_directories(weft_bench_output PUBLIC .)
target_link_libraries(weft_bench_output PUBLIC weft_fixtures PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(output/machine.cc PROPERTIES COMPILE_DEFINITIONS
  "WEFT_VERSION=\"${PROJECT_VERSION}\";WEFT_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")

add_library(weft_load STATIC
  load/arrivals.cc load/checking_client.cc load/load_generator.cc load/load_thread.cc
  load/loopback.cc load/protocol.cc load/saturating_load.cc load/workload.cc)
target_include_directories(weft_load PRIVATE .)
target_link_libraries(weft_load PUBLIC weft_bench_harness)

# The processes that the demo, the experiments and the end-to-end tests start.
add_library(weft_fixtures STATIC fixtures/batch_job.cc fixtures/memcached.cc fixtures/programs.cc
                                 fixtures/scoped_arbiter.cc fixtures/temporary_directory.cc
                                 fixtures/redis.cc fixtures/testbed.cc)
target_include_directories(weft_fixtures PRIVATE .)
target_link_libraries(weft_fixtures PUBLIC weft_child_process weft_load
                      PRIVATE weft_arbiter_control)

add_executable(weft-batch-job fixtures/batch_main.cc fixtures/batch_work.cc)
target_include_directories(weft-batch-job PRIVATE . include)
target_link_libraries(weft-batch-job PRIVATE weft_support)

add_executable(weft-bench main.cc)
target_include_directories(weft-bench PRIVATE .)
target_sources(weft-bench PRIVATE colocation/colocation.cc colocation/core_cycle.cc
                                  colocation/ramp.cc)
target_link_libraries(weft-bench PRIVATE weft_bench_output weft_commands weft_fixtures)
add_dependencies(weft-bench weft_cli)

add_subdirectory(grant)
add_subdirectory(estimator)
add_subdirectory(memcached)
add_subdirectory(peers)
add_subdirectory(primitives)
add_subdirectory(echo)
add_subdirectory(rpc)
