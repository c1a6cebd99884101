# It depends on nothing, and names libweft-container.so as a library to load if possible. Before
# glibc 2.34, that one also needs libpthread, which the program may not have loaded. The options go
# through a file, because CMake does not get a dollar sign past Ninja and the shell.
set(options ${CMAKE_CURRENT_BINARY_DIR}/link-options)
file(CONFIGURE OUTPUT ${options} @ONLY
     CONTENT "--auxiliary=$ORIGIN/libweft-container.so --auxiliary=libpthread.so.0\n")

add_library(weft_preload MODULE preload.cc)
set_target_properties(weft_preload PROPERTIES OUTPUT_NAME weft-preload LINK_DEPENDS ${options})
target_compile_options(weft_preload PRIVATE -fno-exceptions -fno-stack-protector -fno-lto)
target_link_options(weft_preload PRIVATE -nostdlib LINKER:@${options})
# On aarch64, an atomic operation would otherwise be a call into libgcc.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(weft_preload PRIVATE -mno-outline-atomics)
endif()
