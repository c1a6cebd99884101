# With WEFT_PRECOMPILE, each target of many files parses the standard library's headers only once.
# It is for clean builds, as in CI: clang-tidy and ccache cannot use the result.

function(weft_precompile_headers folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(sources ${target} SOURCES)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    list(FILTER sources INCLUDE REGEX "\\.cc$")
    list(LENGTH sources count)
    # With fewer, making the header costs more than it saves.
    if(count LESS 6)
      continue()
    endif()
    set(headers algorithm atomic chrono functional memory mutex optional string vector)
    if(weft_test_helpers IN_LIST libraries)
      list(APPEND headers gtest/gtest.h)
    endif()
    list(TRANSFORM headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
    target_precompile_headers(${target} PRIVATE ${headers})
  endforeach()

  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    weft_precompile_headers(${child})
  endforeach()
endfunction()

weft_precompile_headers(${PROJECT_SOURCE_DIR})
