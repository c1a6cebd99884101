weft_add_test(bench_test SOURCES harness_test.cc load_generator_test.cc
              LIBRARIES weft_bench_report weft_load)
