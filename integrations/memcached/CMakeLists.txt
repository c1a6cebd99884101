# What the host library knows about memcached in particular.
add_library(weft_memcached STATIC command_line.cc)
target_include_directories(weft_memcached PUBLIC ..)
target_link_libraries(weft_memcached PRIVATE weft_support)
