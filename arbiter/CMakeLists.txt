add_library(weft_arbiter_client STATIC client/client.cc client/outbox.cc client/session.cc protocol/channel.cc
                                       protocol/messages.cc)
target_include_directories(weft_arbiter_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE .)
target_compile_features(weft_arbiter_client PUBLIC cxx_std_20)
target_link_libraries(weft_arbiter_client PRIVATE weft_support)

if(NOT WEFT_BUILD_TOOLS)
  return()
endif()

add_library(weft_arbiter_control STATIC control/control.cc control/status_text.cc)
target_include_directories(weft_arbiter_control PUBLIC control/include PRIVATE .)
target_link_libraries(weft_arbiter_control PUBLIC weft_arbiter_client weft_support)

find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(libcgroup REQUIRED IMPORTED_TARGET libcgroup)
pkg_check_modules(daemon_libraries REQUIRED IMPORTED_TARGET gflags libacl libsystemd)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

# The parts that decide. They need no privilege, so tests and benchmarks link them.
add_library(weft_arbiter_policy STATIC
  daemon/allocation/counting.cc daemon/allocation/node_preferences.cc daemon/allocation/placing.cc
  daemon/allocation/worksheet.cc daemon/allocator.cc daemon/broker.cc daemon/config.cc
  daemon/shared_pages.cc daemon/shortfall.cc daemon/topology.cc)
target_include_directories(weft_arbiter_policy PUBLIC .)
target_link_libraries(weft_arbiter_policy PUBLIC weft_arbiter_control
                      PRIVATE PkgConfig::hwloc tomlplusplus::tomlplusplus)

# Plain access to cgroups and processes, which the benchmark's floor uses too.
add_library(weft_arbiter_kernel STATIC daemon/cpus_file.cc daemon/hierarchy.cc daemon/process.cc)
target_include_directories(weft_arbiter_kernel PUBLIC .)
target_link_libraries(weft_arbiter_kernel PUBLIC weft_support PRIVATE PkgConfig::libcgroup)

add_executable(weft-arbiter
  daemon/affinities.cc daemon/application.cc daemon/cpusets.cc daemon/events.cc daemon/fences.cc
  daemon/interrupts.cc daemon/journal.cc daemon/listener.cc daemon/log.cc daemon/main.cc
  daemon/restore.cc daemon/server.cc daemon/service.cc daemon/socket_io.cc
  daemon/busy_meter.cc daemon/precedence.cc daemon/transient_scope.cc)
target_compile_definitions(weft-arbiter PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft-arbiter PRIVATE weft_arbiter_kernel weft_arbiter_policy
                                           PkgConfig::daemon_libraries nlohmann_json::nlohmann_json)
# It runs as root and reads what other users send.
foreach(target weft-arbiter weft_arbiter_kernel weft_arbiter_policy)
  target_compile_options(${target} PRIVATE -fstack-protector-strong)
endforeach()
target_link_options(weft-arbiter PRIVATE LINKER:-z,relro,-z,now)
