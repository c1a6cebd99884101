weft_add_test(cli_test SOURCES command_line_test.cc doctor_test.cc drop_in_test.cc status_view_test.cc
              LIBRARIES weft_arbiter_os weft_fixtures weft_reports)
add_dependencies(cli_test weft_cli weft-bench)

add_executable(static_program static_program.c)
target_link_options(static_program PRIVATE -static)
add_dependencies(cli_test static_program)

weft_add_test(metrics_test SOURCES metrics_test.cc LIBRARIES weft_fixtures weft_reports)

find_package(nlohmann_json REQUIRED)
weft_add_test(watching_test SOURCES watching_test.cc LIBRARIES weft weft_arbiter_rig LABEL system
              FIXTURE promtool)
weft_add_test(monitoring_files_test SOURCES monitoring_files_test.cc LABEL system FIXTURE promtool
              LIBRARIES nlohmann_json::nlohmann_json weft_fixtures weft_reports)
target_compile_definitions(monitoring_files_test PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_test(NAME Promtool.Fetch
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetch-promtool ${PROJECT_BINARY_DIR}/promtool)
set_tests_properties(Promtool.Fetch PROPERTIES FIXTURES_SETUP promtool LABELS system
                                               SKIP_RETURN_CODE 77 TIMEOUT 300)
