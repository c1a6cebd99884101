# Today's Weft against each release in releases.txt, which the test Compat.VERSION.Build builds.

# Each is a script that takes the build folder first. Status 77 stands for a missing git history.
function(add_compat_test name script)
  add_test(NAME Compat.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${ARGN})
  if(script STREQUAL build-release)
    set(fixture FIXTURES_SETUP)
  else()
    set(fixture FIXTURES_REQUIRED)
  endif()
  set_tests_properties(Compat.${name} PROPERTIES LABELS compat SKIP_RETURN_CODE 77 TIMEOUT 1800
                                                 ${fixture} releases RESOURCE_LOCK compat_folder)
endfunction()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS releases.txt)
file(STRINGS releases.txt releases REGEX "^[0-9]")
set(versions)
foreach(release ${releases})
  separate_arguments(release)
  list(GET release 0 version)
  list(APPEND versions \"${version}\")
  add_compat_test(${version}.Build build-release ${release})
  add_compat_test(${version}.Abi check-abi ${version})
  add_compat_test(${version}.ProgramsRunOnTodaysLibrary run-released-programs ${version})
  add_compat_test(${version}.ConfigMeansTheSame check-config ${version})
  add_compat_test(${version}.FastPathsAreNoLonger count-instructions ${version})
endforeach()
add_compat_test(PlantedAbiChanges plant-abi-changes)

find_package(nlohmann_json REQUIRED)
weft_add_test(compat_test SOURCES alignments.cc saved_state_test.cc upgrade_test.cc LABEL compat
              FIXTURE releases
              LIBRARIES weft_arbiter_isolate weft_fixtures weft_runtime_headers nlohmann_json::nlohmann_json)
target_include_directories(compat_test PRIVATE ..)
list(JOIN versions , versions)
target_compile_definitions(compat_test PRIVATE
  WEFT_RELEASES=${versions} WEFT_COMPAT_DIR="${PROJECT_BINARY_DIR}/compat"
  WEFT_SAMPLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/samples")
add_dependencies(compat_test weft_cli)

# Never built here; it puts the files in the compile commands, for clang-tidy.
add_library(compat_programs OBJECT EXCLUDE_FROM_ALL fast_paths.cc programs/program.c
                                                    programs/program.cc)
target_link_libraries(compat_programs PRIVATE Weft::shared)
