# Built as docs/debugging.md tells users to build theirs.
add_library(debuggee_code OBJECT debuggee.cc)
target_link_libraries(debuggee_code PRIVATE weft_runtime_headers)
target_compile_options(debuggee_code PRIVATE -g -fno-omit-frame-pointer -fno-optimize-sibling-calls)
add_executable(debuggee-static)
target_link_libraries(debuggee-static PRIVATE debuggee_code weft)
add_executable(debuggee-shared)
target_link_libraries(debuggee-shared PRIVATE debuggee_code weft_shared)

weft_add_test(debugging_test SOURCES debugging_test.cc LABEL system LIBRARIES weft_fixtures)
target_include_directories(debugging_test PRIVATE ..)
target_compile_definitions(debugging_test
                           PRIVATE WEFT_GDB_SCRIPT="${PROJECT_SOURCE_DIR}/runtime/gdb/weft_gdb.py")
add_dependencies(debugging_test debuggee-static debuggee-shared weft_cli)
