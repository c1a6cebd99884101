# find_package(Weft) gives Weft::weft, Weft::arbiter_client and Weft::policy_conformance.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Boost 1.74 COMPONENTS context)
include(${CMAKE_CURRENT_LIST_DIR}/WeftTargets.cmake)
