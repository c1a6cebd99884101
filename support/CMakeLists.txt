# Small operating-system helpers that several parts need. Nothing here is public.

add_library(weft_support STATIC cpu_list.cc error.cc file_descriptor.cc files.cc inherited_file.cc
                                text.cc time_slice.cc)
target_include_directories(weft_support PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(weft_support PUBLIC Threads::Threads)

# Apart from the rest, so that applications do not link it.
add_library(weft_child_process STATIC child_process.cc)
target_link_libraries(weft_child_process PUBLIC weft_support)
