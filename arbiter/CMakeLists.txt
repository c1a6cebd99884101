add_library(weft_arbiter_client STATIC client/client.cc client/outbox.cc client/session.cc protocol/channel.cc
                                       protocol/messages.cc)
target_include_directories(weft_arbiter_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/client/include>
  PRIVATE .)
target_compile_features(weft_arbiter_client PUBLIC cxx_std_20)
target_link_libraries(weft_arbiter_client PRIVATE weft_support)

if(NOT WEFT_BUILD_TOOLS)
  return()
endif()

add_library(weft_arbiter_control STATIC control/control.cc control/hosting_packets.cc control/server_link.cc
                                        control/status_text.cc)
target_include_directories(weft_arbiter_control PUBLIC control/include PRIVATE .)
target_link_libraries(weft_arbiter_control PUBLIC weft_arbiter_client weft_support)

find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(libcgroup REQUIRED IMPORTED_TARGET libcgroup)
pkg_check_modules(libacl REQUIRED IMPORTED_TARGET libacl)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(daemon_flags REQUIRED IMPORTED_TARGET gflags)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

# The daemon has one library for each folder. A layer may use only those that come before it here.
# Tests and benchmarks link them too.
function(add_daemon_layer layer)
  list(TRANSFORM ARGN PREPEND daemon/${layer}/)
  add_library(weft_arbiter_${layer} STATIC ${ARGN})
  target_include_directories(weft_arbiter_${layer} PUBLIC .)
  # The daemon runs as root and reads what other users send.
  target_compile_options(weft_arbiter_${layer} PRIVATE -fstack-protector-strong)
endfunction()

add_daemon_layer(decide
  allocation/counting.cc allocation/node_preferences.cc allocation/placing.cc
  allocation/worksheet.cc allocator.cc broker.cc busy_rules.cc change_rules.cc minimum.cc
  naming.cc shortfall.cc state.cc topology.cc)
target_link_libraries(weft_arbiter_decide PUBLIC weft_arbiter_control)

add_daemon_layer(os
  cpus_file.cc hierarchy.cc hotplug_events.cc load_topology.cc log.cc process.cc run_delay.cc
  signals.cc spare_descriptors.cc thread_priority.cc unit.cc usage_meter.cc)
target_link_libraries(weft_arbiter_os PUBLIC weft_arbiter_decide
                      PRIVATE PkgConfig::hwloc PkgConfig::libcgroup)

add_daemon_layer(isolate
  affinities.cc choose_isolation.cc cpusets.cc enable_cpusets.cc fences.cc followers.cc guard.cc
  homes.cc interrupts.cc isolation.cc journal.cc own_groups.cc protection_table.cc protector.cc
  restore.cc root_group.cc scope_isolation.cc systemd_isolation.cc threaded_homes.cc top_group.cc
  v1_isolation.cc v2_isolation.cc)
target_link_libraries(weft_arbiter_isolate PUBLIC weft_arbiter_os PRIVATE nlohmann_json::nlohmann_json)

add_daemon_layer(serve
  allocation_file.cc allocation_store.cc allocations.cc app_protection.cc application.cc config.cc
  connection_limits.cc core_thread.cc grant_page.cc group.cc link.cc listener.cc load_page.cc member.cc
  roster.cc server.cc socket_io.cc toml_depth.cc toml_file.cc user_shares.cc)
target_link_libraries(weft_arbiter_serve PUBLIC weft_arbiter_isolate
                      PRIVATE PkgConfig::libacl tomlplusplus::tomlplusplus)

add_executable(weft-arbiter daemon/main.cc daemon/other_arbiter.cc daemon/service.cc)
target_compile_definitions(weft-arbiter PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_compile_options(weft-arbiter PRIVATE -fstack-protector-strong)
target_link_libraries(weft-arbiter PRIVATE weft_arbiter_serve weft_program_location PkgConfig::daemon_flags
                                           PkgConfig::libsystemd)
target_link_options(weft-arbiter PRIVATE LINKER:-z,relro,-z,now)
