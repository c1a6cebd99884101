find_package(nlohmann_json REQUIRED)

# What every experiment needs: shuffled rounds, a log of their steal, and a line of progress.
add_library(weft_bench_harness STATIC harness/progress.cc harness/rounds.cc harness/steal_log.cc)
target_include_directories(weft_bench_harness PUBLIC include)
target_link_libraries(weft_bench_harness PUBLIC weft_testbed_machine)

# Results as text, Markdown, JSON, plots and a page.
add_library(weft_bench_output STATIC output/drawing.cc output/json.cc output/machine.cc
                                     output/markdown.cc output/page.cc output/result_folder.cc
                                     output/text.cc)
target_include_directories(weft_bench_output PUBLIC .)
target_link_libraries(weft_bench_output PUBLIC weft_bench_harness weft_fixtures
                                        PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(output/machine.cc PROPERTIES COMPILE_DEFINITIONS
  "WEFT_VERSION=\"${PROJECT_VERSION}\";WEFT_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")

add_executable(weft-bench main.cc)
target_include_directories(weft-bench PRIVATE .)
target_link_libraries(weft-bench PRIVATE weft_bench_output weft_commands weft_fixtures)
add_dependencies(weft-bench weft_cli)

add_subdirectory(batching)
add_subdirectory(colocation)
add_subdirectory(decisions)
add_subdirectory(gateway)
add_subdirectory(grant)
add_subdirectory(estimator)
add_subdirectory(memcached)
add_subdirectory(peers)
add_subdirectory(primitives)
add_subdirectory(echo)
add_subdirectory(rpc)
