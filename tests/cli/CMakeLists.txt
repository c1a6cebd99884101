weft_add_test(cli_test SOURCES command_line_test.cc LIBRARIES weft_fixtures)
add_dependencies(cli_test weft_cli weft-bench)

add_executable(static_program static_program.c)
target_link_options(static_program PRIVATE -static)
add_dependencies(cli_test static_program)
