# What applications link: the runtime, the stock policies and the arbiter's client, as a static and
# a shared library of the same objects.

# Raise it only for a change that breaks programs which were built against a release. The tests in
# tests/compat find such changes.
set(WEFT_SOVERSION 0)

set(parts weft_runtime weft_policies weft_arbiter_client weft_support)
set_target_properties(${parts} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)

add_library(weft STATIC ${objects})
add_library(weft_shared SHARED ${objects})
add_library(Weft::weft ALIAS weft)
add_library(Weft::shared ALIAS weft_shared)

foreach(library weft weft_shared)
  add_dependencies(${library} ${parts})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME weft LINKER_LANGUAGE CXX)
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_link_libraries(${library} PUBLIC $<BUILD_INTERFACE:weft_runtime_headers>
                        PRIVATE $<BUILD_INTERFACE:weft_boost_context> Threads::Threads)
  if(WEFT_LIBURING)
    # A program that does no I/O through Weft does not come to depend on it.
    target_link_libraries(${library} PRIVATE "-Wl,--push-state,--as-needed,-luring,--pop-state")
  endif()
endforeach()
target_link_libraries(weft INTERFACE $<INSTALL_INTERFACE:Weft::boost_context>
                      # For a project that has not enabled C++.
                      $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m>)

set_target_properties(weft_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${WEFT_SOVERSION}
                                             LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(weft_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map
  # Its calls to itself are direct.
  LINKER:-Bsymbolic-functions
  # Threads' destructors outlast a dlclose().
  LINKER:-z,nodelete)
if(NOT WEFT_SANITIZE)
  target_link_options(weft_shared PRIVATE LINKER:--no-undefined)
endif()

if(NOT WEFT_INSTALL)
  # They are then built only for those who link them.
  set_target_properties(weft_shared weft_policy_conformance PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
