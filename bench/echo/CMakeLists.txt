add_executable(weft-peer-echo peer_server.cc)
target_link_libraries(weft-peer-echo PRIVATE weft_support)

add_library(weft_echo_clients STATIC echo_clients.cc)
target_include_directories(weft_echo_clients PUBLIC .)
target_link_libraries(weft_echo_clients PUBLIC weft_bench_harness weft_load)

target_sources(weft-bench PRIVATE echo.cc)
target_link_libraries(weft-bench PRIVATE weft_echo_clients)
add_dependencies(weft-bench echo_server weft-peer-echo)
