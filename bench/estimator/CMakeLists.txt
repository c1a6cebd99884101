add_library(weft_estimator_bench STATIC comparison.cc outcome.cc real_run.cc rules.cc
                                        simulated_core.cc simulation.cc scenario.cc)
target_include_directories(weft_estimator_bench PUBLIC ..)
target_link_libraries(weft_estimator_bench PUBLIC weft weft_bench_harness weft_load
                                           PRIVATE weft_arbiter_os)

target_sources(weft-bench PRIVATE estimator.cc)
target_link_libraries(weft-bench PRIVATE weft_estimator_bench)
