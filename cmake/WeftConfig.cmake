# find_package(Weft) gives Weft::weft (static), Weft::shared, Weft::clients and
# Weft::policy_conformance, and Weft::tls if Weft was built with OpenSSL.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
# Only Weft::tls needs it. If a project links that without it, CMake names what is missing.
if(NOT TARGET OpenSSL::SSL)
  find_package(OpenSSL 3 QUIET)
endif()

# The static library needs Boost.Context's two functions and none of its headers. The archive comes
# first, so that a switch of threads is a direct call.
find_library(Weft_BOOST_CONTEXT NAMES libboost_context.a boost_context)
if(NOT TARGET Weft::boost_context)
  add_library(Weft::boost_context INTERFACE IMPORTED)
  if(Weft_BOOST_CONTEXT)
    target_link_libraries(Weft::boost_context INTERFACE ${Weft_BOOST_CONTEXT})
  else()
    # Weft::shared does without it. For the others, the linker names what is missing.
    target_link_libraries(Weft::boost_context INTERFACE boost_context)
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/WeftTargets.cmake)
