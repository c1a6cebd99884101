# Included in the project of a release, to make its build quick.

# Compiling the files of each target as one takes half the time. These files define a name that
# another file of their target defines too. If a new release fails to build, add the clashing files.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(compiled_alone arbiter/daemon/transient_scope.cc runtime/src/poller.cc)

function(adjust_targets)
  list(TRANSFORM compiled_alone PREPEND ${PROJECT_SOURCE_DIR}/)
  set_source_files_properties(${compiled_alone} TARGET_DIRECTORY weft-arbiter weft_runtime
                              PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # Each subcommand has a function named run().
  set_target_properties(weft_cli PROPERTIES UNITY_BUILD OFF)
  # Only the parts of the shared library need debug information.
  separate_arguments(WEFT_DEBUG_FLAGS)
  foreach(part weft_arbiter_client weft_policies weft_runtime)
    target_compile_options(${part} PRIVATE ${WEFT_DEBUG_FLAGS})
  endforeach()
endfunction()
cmake_language(DEFER CALL adjust_targets)
