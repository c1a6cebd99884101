find_package(gflags REQUIRED GLOBAL)

# Subcommands, flags and help, for `weft` and `weft-bench`.
add_library(weft_commands STATIC commands.cc)
target_include_directories(weft_commands PUBLIC include)
target_compile_definitions(weft_commands PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_commands PUBLIC weft_support gflags)
