add_library(weft_guest_machine STATIC machine.cc)
target_compile_options(weft_guest_machine PRIVATE -O1)
target_link_libraries(weft_guest_machine PUBLIC weft_arbiter_rig)

# These take over the machine, so ctest runs them only inside the guest.
add_executable(machine_test machine_test.cc)
target_compile_options(machine_test PRIVATE -O1)
target_link_libraries(machine_test PRIVATE weft_guest_machine)
add_executable(runtime_probe runtime_probe.cc)
target_link_libraries(runtime_probe PRIVATE Weft::weft weft_support)
add_dependencies(machine_test echo_server runtime_probe arbiter_system_test weft-bench weft_product)

add_executable(neighbours_test neighbours_test.cc)
target_compile_options(neighbours_test PRIVATE -O1)
target_link_libraries(neighbours_test PRIVATE weft_guest_machine)

add_executable(memcached_service_test memcached_service_test.cc)
target_compile_options(memcached_service_test PRIVATE -O1)
target_link_libraries(memcached_service_test PRIVATE weft_guest_machine)

find_package(nlohmann_json REQUIRED)
add_executable(services_test service.cc services_test.cc)
target_compile_options(services_test PRIVATE -O1)
target_link_libraries(services_test PRIVATE weft_guest_machine weft_services
                                            nlohmann_json::nlohmann_json)

add_test(NAME Guest.Image
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-image ${PROJECT_BINARY_DIR}/guest)
set_tests_properties(Guest.Image PROPERTIES FIXTURES_SETUP guest_image LABELS guest
                                            SKIP_RETURN_CODE 77 TIMEOUT 900)

# Boots the guest and runs the remaining arguments in it, each a shell command.
function(add_guest_test kernel cgroups)
  list(JOIN ARGN " && " commands)
  set(name Guest.Linux${kernel}.${cgroups})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-guest ${PROJECT_BINARY_DIR}
                                ${kernel} ${cgroups} "${commands}")
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED guest_image LABELS guest
                                          SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

# Of the tests of --scope, those that depend on the kernel or on the version of cgroups.
set(scope "arbiter_system_test --gtest_filter=Grants.Empty*:*ByForce*:*Inherited*")
string(APPEND scope ":*Lingers*:*LeavesEvery*:*AnotherWriter*:*Restore*:*PidNamespace*")

# Emulation is slow, so each case of machine_test runs only where it can have a different outcome.
# These depend neither on the kernel's version nor on that of cgroups.
set(anywhere "*ProcHides*:*AMonitor*:*TheUnitServes*")

add_guest_test(6.1 v2 ${scope} "machine_test --gtest_filter=-*TheRuntime*:*Sandboxed*:*NeverRest*")
add_guest_test(6.12 v2 "weft demo --quick"
               "machine_test --gtest_filter=-${anywhere}:*TheWorkers*:*AKillDuring*")
add_guest_test(6.1 v1 "machine_test --gtest_filter=-*TheRuntime*:*TheIo*:${anywhere}")
# The experiment on skew needs four CPUs.
add_guest_test(6.1 hybrid "weft-bench skew --quick >/tmp/skew" "grep 'measured in' /tmp/skew"
               "arbiter_system_test --gtest_filter=*LeavesEvery*"
               "machine_test --gtest_filter=*AStop*")

# One CPU is isolated, and another has no timer ticks.
add_test(NAME Guest.Neighbours COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-guest ${PROJECT_BINARY_DIR}
                                       6.1 v2 neighbours_test)
set_tests_properties(Guest.Neighbours PROPERTIES FIXTURES_REQUIRED guest_image LABELS guest
                     ENVIRONMENT "WEFT_GUEST_KERNEL_OPTIONS=isolcpus=7 nohz_full=6"
                     SKIP_RETURN_CODE 77 TIMEOUT 900)

add_test(NAME Guest.Packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-guest --packages
                                     ${PROJECT_BINARY_DIR} 6.1 v2 use-packages)
add_test(NAME Guest.Services COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-guest --packages
                                     ${PROJECT_BINARY_DIR} 6.1 v2 use-services)
set_tests_properties(Guest.Packages Guest.Services PROPERTIES
                     FIXTURES_REQUIRED "guest_image;packages" LABELS guest
                     SKIP_RETURN_CODE 77 TIMEOUT 900)

add_test(NAME Guest.Containers
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-guest --containers ${PROJECT_BINARY_DIR} 6.1 v2
                 "use-containers podman containerd")
set_tests_properties(Guest.Containers PROPERTIES FIXTURES_REQUIRED guest_image LABELS guest
                                                 SKIP_RETURN_CODE 77 TIMEOUT 900)
