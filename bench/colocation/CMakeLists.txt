# The arithmetic of a comparison, apart from the measuring so that tests can give it figures.
add_library(weft_job_comparison STATIC job_comparison.cc)
target_include_directories(weft_job_comparison PUBLIC ..)
target_link_libraries(weft_job_comparison PUBLIC weft_bench_harness weft_fixtures)

target_sources(weft-bench PRIVATE
  burst.cc capacity.cc colocation.cc comparison_report.cc core_cycle.cc idle.cc jobs.cc light.cc
  modes.cc off.cc ramp.cc ramp_report.cc turns.cc web.cc)
target_link_libraries(weft-bench PRIVATE weft_job_comparison)
