find_package(gflags REQUIRED GLOBAL)

# Subcommands, flags and help, for `weft` and `weft-bench`.
add_library(weft_commands STATIC commands.cc)
target_include_directories(weft_commands PUBLIC include)
target_compile_definitions(weft_commands PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_commands PUBLIC weft_support gflags)

find_package(nlohmann_json REQUIRED)

add_executable(weft_cli batch.cc demo.cc executable.cc main.cc run.cc socket_choice.cc status.cc
                        status_format.cc)
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_cli PRIVATE weft weft_arbiter_control weft_commands weft_fixtures
                                       nlohmann_json::nlohmann_json)
target_link_libraries(weft_cli PRIVATE weft_hostable)
# What it starts or preloads.
add_dependencies(weft_cli weft-arbiter weft-batch-job weft_host)
