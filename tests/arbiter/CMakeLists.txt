weft_add_test(arbiter_client_test SOURCES protocol_test.cc LIBRARIES weft_arbiter_client)
target_include_directories(arbiter_client_test PRIVATE ${PROJECT_SOURCE_DIR}/arbiter)

if(NOT WEFT_BUILD_TOOLS)
  return()
endif()

find_package(rapidcheck REQUIRED)
weft_add_test(arbiter_policy_test SOURCES allocator_test.cc broker_test.cc busy_rules_test.cc
                                          config_test.cc hosting_packets_test.cc hosting_rules_test.cc
                                          load_test.cc
              LIBRARIES weft_arbiter_serve rapidcheck)
target_compile_definitions(arbiter_policy_test PRIVATE
                           WEFT_SAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/packaging/arbiter.toml")

weft_add_test(arbiter_isolation_test SOURCES fake_hierarchy.cc isolation_test.cc
                                             others_cpus_test.cc
              LIBRARIES weft_arbiter_isolate weft_fixtures)

add_executable(arbiter_probe probe.cc)
target_link_libraries(arbiter_probe PRIVATE weft_arbiter_client weft_support)

add_library(weft_arbiter_rig STATIC puppet.cc rig.cc)
target_include_directories(weft_arbiter_rig PUBLIC . ${PROJECT_SOURCE_DIR}/arbiter)
target_compile_options(weft_arbiter_rig PRIVATE -O1)
target_link_libraries(weft_arbiter_rig PUBLIC weft_arbiter_control weft_fixtures weft_test_helpers)
add_dependencies(weft_arbiter_rig arbiter_probe dedicated_cores weft-arbiter weft_cli)

weft_add_test(arbiter_system_test SOURCES lending_test.cc link_test.cc protection_test.cc
                                          scope_test.cc set_test.cc trust_test.cc
              LIBRARIES weft_arbiter_rig LABEL system)
add_dependencies(arbiter_system_test weft-bench)

weft_add_test(allocations_test SOURCES allocations_test.cc LIBRARIES weft_arbiter_rig LABEL system)
add_dependencies(allocations_test weft_container_files)
