# Whether a program can be hosted at all. `weft run` asks too.
add_library(weft_hostable STATIC hostable.cc)
target_include_directories(weft_hostable PUBLIC ..)
target_link_libraries(weft_hostable PRIVATE weft_support)

# Preloaded into an unmodified server. It exports only the C library functions that it wraps.
add_library(weft_host SHARED descriptors.cc hosted_runtime.cc interposers.cc lock_waits.cc
                             main_thread.cc status_file.cc worker.cc)
set_target_properties(weft_host PROPERTIES OUTPUT_NAME weft-host CXX_VISIBILITY_PRESET hidden
                                           VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft)
target_link_libraries(weft_host PRIVATE weft weft_hostable weft_memcached weft_runtime_internals
                                        ${CMAKE_DL_LIBS})
target_link_options(weft_host PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:-z,now)
# Fortified headers turn some of the wrapped functions into inline ones.
target_compile_options(weft_host PRIVATE -U_FORTIFY_SOURCE)
