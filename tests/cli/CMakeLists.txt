weft_add_test(cli_test SOURCES command_line_test.cc doctor_test.cc status_view_test.cc
              LIBRARIES weft_arbiter_os weft_fixtures weft_reports)
add_dependencies(cli_test weft_cli weft-bench)

add_executable(static_program static_program.c)
target_link_options(static_program PRIVATE -static)
add_dependencies(cli_test static_program)

weft_add_test(watching_test SOURCES watching_test.cc LIBRARIES weft weft_arbiter_rig LABEL system
              FIXTURE promtool)
add_test(NAME Promtool.Fetch
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetch-promtool ${PROJECT_BINARY_DIR}/promtool)
set_tests_properties(Promtool.Fetch PROPERTIES FIXTURES_SETUP promtool LABELS system
                                               SKIP_RETURN_CODE 77 TIMEOUT 300)
