weft_add_test(cli_test SOURCES command_line_test.cc LIBRARIES weft_fixtures)
add_dependencies(cli_test weft_cli weft-bench)
