# The two libraries that a container mounts. The arbiter copies them from lib/weft/container into
# the folder of each allocation.
add_custom_target(weft_container_files)
# A sanitizer's runtime is a library that no image has.
if(WEFT_SANITIZE)
  return()
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft/container)
add_subdirectory(preload)

set(stub ${CMAKE_CURRENT_BINARY_DIR}/libc-stub.so)
add_custom_command(OUTPUT ${stub}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-libc-stub ${CMAKE_C_COMPILER} ${CMAKE_READELF} ${stub}
  DEPENDS make-libc-stub VERBATIM)
add_custom_target(weft_libc_stub DEPENDS ${stub})

# The host library's objects again, with every library but libc.so.6 linked statically.
add_library(weft_container MODULE entry.cc math_functions.cc newer_functions.cc symbol_lookup.cc)
set_target_properties(weft_container PROPERTIES OUTPUT_NAME weft-container
                                                CXX_VISIBILITY_PRESET hidden)
add_dependencies(weft_container weft_libc_stub)
set_source_files_properties(math_functions.cc PROPERTIES COMPILE_OPTIONS -fno-math-errno)
target_link_libraries(weft_container PRIVATE weft_host_objects)
target_compile_options(weft_container PRIVATE ${WEFT_HOST_OPTIONS})
target_link_options(weft_container PRIVATE -nodefaultlibs LINKER:-Bstatic
  LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# These come last on the linker's command line, and for this folder only.
set(CMAKE_CXX_STANDARD_LIBRARIES
    "-lstdc++ -lgcc_eh -lgcc -lc_nonshared -Wl,-Bdynamic \"${stub}\"")
set_property(TARGET weft_container PROPERTY LINK_DEPENDS ${stub}
                                                         ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# An older glibc would map the library, miss a symbol's version, and end the process. But it does
# not map a file whose ABI version it does not know, and glibc 2.28 added one.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(abi 3)
else()
  set(abi 2)
endif()
find_program(WEFT_ELFEDIT elfedit REQUIRED)
add_custom_command(TARGET weft_container POST_BUILD VERBATIM
  COMMAND ${WEFT_ELFEDIT} --output-osabi=GNU --output-abiversion=${abi}
          $<TARGET_FILE:weft_container>)

add_dependencies(weft_container_files weft_preload weft_container)
