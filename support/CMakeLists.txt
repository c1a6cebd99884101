# Small operating-system helpers that several parts need. Nothing here is public.

add_library(weft_support STATIC cpu_list.cc cpu_quota.cc error.cc file_descriptor.cc files.cc
                                inherited_file.cc refusals.cc search_path.cc text.cc
                                time_slice.cc)
target_include_directories(weft_support PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(weft_support PUBLIC Threads::Threads)

# Apart from the rest, so that applications do not link it.
add_library(weft_child_process STATIC child_process.cc)
target_link_libraries(weft_child_process PUBLIC weft_support)

# What the programs share: `weft`, `weft-bench` and the testbed. libweft links none of these.
if(WEFT_BUILD_TOOLS)
  find_package(gflags REQUIRED GLOBAL)

  # Subcommands, flags and help.
  add_library(weft_commands STATIC commands.cc)
  target_compile_definitions(weft_commands PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(weft_commands PUBLIC weft_support gflags)

  # Medians and spreads, and the text tables that show them.
  add_library(weft_tables STATIC statistics.cc table.cc)
  target_link_libraries(weft_tables PUBLIC weft_support)

  add_library(weft_interruption STATIC interruption.cc)
  target_link_libraries(weft_interruption PUBLIC weft_support)

  add_library(weft_program_location STATIC program_location.cc)
  target_link_libraries(weft_program_location PUBLIC weft_support)
endif()
