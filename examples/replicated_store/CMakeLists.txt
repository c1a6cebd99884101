# The parts that know nothing of threads, which weft-bench's rivals share.
add_library(replicated_store_parts STATIC resp.cc sockets.cc)
target_include_directories(replicated_store_parts PUBLIC ..)

add_executable(replicated_store main.cc server.cc)
target_link_libraries(replicated_store PRIVATE replicated_store_parts Weft::weft)
