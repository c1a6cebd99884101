set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# Compiled once, so that the two forms of the library are measured with the same code.
add_library(weft_primitive_cases OBJECT floors.cc two_cores.cc weft_batches.cc weft_cases.cc)
target_include_directories(weft_primitive_cases PUBLIC .. ../include)
target_link_libraries(weft_primitive_cases PUBLIC weft_runtime_headers weft_testbed_machine
                                                  Boost::context)

add_executable(weft-primitives-shared shared_main.cc)
target_link_libraries(weft-primitives-shared PRIVATE weft_primitive_cases weft_shared)

target_sources(weft-bench PRIVATE primitives.cc results.cc)
target_link_libraries(weft-bench PRIVATE weft_primitive_cases weft)
add_dependencies(weft-bench weft-primitives-shared)
